/// Samples a token, with temperature, top-k and top-p (nucleus) sampling.
#pragma once

#include <cfloat>
#include <cmath>
#include <span>

#include "parallel/core/random.hpp"
#include "parallel/core/range.hpp"

namespace heddle {

/// They apply in this order.
struct Sampling {
  uint64_t seed = 1;
  double temperature = 1;  ///< each weight is raised to one over this
  int64_t top_k = 0;       ///< only so many of the likeliest; 0 for all
  double top_p = 1;        ///< only the fewest of the likeliest that have this share of the weight
};

/// Never 0, so that a token can be drawn even if all those that are allowed have been rounded away.
HEDDLE_PORTABLE inline float weight_of_allowed(float probability) { return fmaxf(probability, FLT_MIN); }

/// The Gumbel-max trick, as the argmax of weight / Exp(1). Unlike a point on the cumulative sum, that does
/// not move when another batch or layout rounds the weights differently.
struct GumbelMax {
  double key = 0;
  int32_t index = 0;

  /// Of equal keys the first stays.
  HEDDLE_PORTABLE void consider(int32_t candidate, float weight, Random random) {
    // The exponential variate is never less than the uniform one, which saves nearly every logarithm.
    const double uniform = random.uniform(candidate);
    if (weight <= key * uniform) return;
    const double own = weight / -log1p(-uniform);
    if (own > key) *this = {own, candidate};
  }
};

/// An index into the weights, of which one must be positive. They are overwritten.
int32_t sample_index(std::span<float> weights, const Sampling& sampling, Random random);

}  // namespace heddle
