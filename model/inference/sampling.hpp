/// Samples a token, with temperature, top-k and top-p (nucleus) sampling.
#pragma once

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

/// An index into the weights, of which one must be positive. They are overwritten.
int32_t sample_index(std::span<float> weights, const Sampling& sampling, Random random);

}  // namespace heddle
