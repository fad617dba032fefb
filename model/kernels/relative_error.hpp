/// How two kernels' results are compared.
#pragma once

#include <cmath>
#include <span>

namespace heddle {

/// ‖found - expected‖ / ‖expected‖, where the divisor is at least `floor`. It is NaN if any value is.
inline double relative_error(std::span<const float> found, std::span<const float> expected,
                             double floor = 1e-30) {
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    difference += std::pow(double{found[i]} - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  return std::sqrt(difference) / std::max(std::sqrt(norm), floor);
}

}  // namespace heddle
