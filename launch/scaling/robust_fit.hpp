/// Fits a scaling law by the Huber loss of ln(observed / predicted), as Hoffmann et al. (2022) do.
#pragma once

#include <span>

#include "launch/scaling/scaling_law.hpp"

namespace heddle {

/// The best of the fits from a grid of starts.
ScalingLaw robust_fit(std::span<const Observation> points, bool with_tokens);

/// From one start.
ScalingLaw refit(std::span<const Observation> points, const ScalingLaw& start);

}  // namespace heddle
