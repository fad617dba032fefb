/// Writes a model.h5: from any source of weights, or as the mean of checkpoints or of other models.
#pragma once

#include "io/models/stored_model.hpp"

namespace heddle {

/// `trained_to` is recorded unless it is 0.
void write_model_file(const fs::path& path, const ModelHeader& header, std::span<const TensorShard> weights,
                      const ShardSource& source, std::span<const int64_t> steps, int64_t trained_to = 0);

/// Sums in double in the given order, a part at a time, so one model gives its exact bits. The settings
/// are the last model's. Refuses different tensors or vocabularies, and keeps the spare tensors that all
/// have. `out` is replaced at once or not at all. The caller verifies the checkpoints first.
void write_average(std::span<const StoredModel> models, const fs::path& out, int64_t trained_to = 0);

}  // namespace heddle
