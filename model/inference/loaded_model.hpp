/// A stored model on the ranks' devices: each replica has a copy, split over its tensor group.
#pragma once

#include "io/models/stored_model.hpp"
#include "model/backend/backend.hpp"
#include "model/inference/model_view.hpp"

namespace heddle {

/// The settings, once the vocabulary and the tensors are seen to be theirs. It allocates no weights.
ModelConfig checked_config(const StoredModel& stored);

class LoadedModel {
 public:
  /// All ranks call it together, and each reads only its own shard. The layout has one stage.
  LoadedModel(const StoredModel& stored, const World& world, Layout layout, const Backend& backend,
              DType precision);

  const ModelView& view() const { return view_.value(); }

 private:
  std::unique_ptr<Group> tensor_;
  std::unique_ptr<Group> pipeline_;
  Parameters parameters_;
  std::optional<ModelChunk> stage_;
  std::optional<ModelView> view_;
};

}  // namespace heddle
