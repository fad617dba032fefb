/// Writes a model.h5, as the mean of checkpoints or of other models.
#pragma once

#include "io/models/stored_model.hpp"

namespace heddle {

/// Sums in double in the given order, a few rows at a time, so one model gives its exact bits. The settings
/// are the last model's. Refuses different shapes or vocabularies. `out` is replaced at once or not at all.
/// The caller verifies the checkpoints first.
void write_average(std::span<const StoredModel> models, const fs::path& out, int64_t trained_to = 0);

}  // namespace heddle
