/// A ladder of sizes: one model at several widths.
#pragma once

#include "launch/settings/overrides.hpp"

namespace heddle {

/// The least by which d_model can change, with whole heads of the same size in whole groups.
int64_t width_step(const ModelConfig& model);

/// model.d-model, with the heads, key heads and d_ff in the proportion that the model has. Refuses a width
/// that is no multiple of its step.
Overrides at_width(const ModelConfig& model, int64_t width);

}  // namespace heddle
