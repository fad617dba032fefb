/// A trained model on a device, for forward passes over batches of any size.
#pragma once

#include "io/models/stored_model.hpp"
#include "io/text/vocabulary.hpp"
#include "model/stage.hpp"
#include "trainer/backend/backend.hpp"

namespace heddle {

class LoadedModel {
 public:
  LoadedModel(const StoredModel& stored, const Backend& backend, DType precision);

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const ModelConfig& config() const { return config_; }
  Device& device() const { return engine_.device; }

  /// Runs the batch through the layers, and hands the decoder's states to `use`. What that keeps in the pass
  /// lasts until the next call. It is called twice: first in a rehearsal, to make room.
  void forward(Batch batch, Cache* cache, const std::function<void(const Output&, Tensor, Pass&)>& use);

 private:
  Vocabulary vocabulary_;
  ModelConfig config_;
  std::unique_ptr<Group> alone_;
  Engine engine_;
  Parameters parameters_;
  Stage stage_;
  Footprint room_{-1, -1};
  Arena kept_;
  Arena scratch_;
};

}  // namespace heddle
