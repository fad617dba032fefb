/// The counter-based generator: every random number is a pure function of the seed and of global coordinates,
/// so that no rank, thread or device has a state to keep in step.
#pragma once

#include <cstdint>
#include <string_view>

#include "parallel/core/portable.hpp"

namespace heddle {

/// A node in a tree of random streams: `Random(seed).at("dropout").at(step).bits(i)`.
class Random {
 public:
  static constexpr std::uint32_t counter_step = 0x9E3779B9U;
  static constexpr std::uint32_t first_multiplier = 0x7FEB352DU;
  static constexpr std::uint32_t second_multiplier = 0x846CA68BU;

  Random() = default;
  HEDDLE_PORTABLE constexpr explicit Random(std::uint64_t seed) : key_(scramble(seed)) {}

  HEDDLE_PORTABLE constexpr Random at(std::uint64_t coordinate) const {
    return Random(scramble(key_) + coordinate);
  }

  constexpr Random at(std::string_view name) const {
    Random child = *this;
    for (const char letter : name) child = child.at(static_cast<unsigned char>(letter));
    return child;
  }

  HEDDLE_PORTABLE constexpr std::uint64_t key() const { return key_; }

  /// Number `counter` of this stream. It takes only 32-bit arithmetic, and so suits vector lanes.
  HEDDLE_PORTABLE constexpr std::uint32_t bits(std::uint32_t counter) const {
    std::uint32_t x = static_cast<std::uint32_t>(key_) + counter * counter_step;
    x = (x ^ (x >> 16)) * first_multiplier;
    x ^= static_cast<std::uint32_t>(key_ >> 32);
    x = (x ^ (x >> 15)) * second_multiplier;
    return x ^ (x >> 16);
  }

  /// Uniform in (0, 1).
  constexpr double uniform(std::uint32_t counter) const { return (bits(counter) + 0.5) * 0x1p-32; }

 private:
  /// SplitMix64's output function.
  HEDDLE_PORTABLE static constexpr std::uint64_t scramble(std::uint64_t x) {
    x += 0x9E3779B97F4A7C15ULL;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  std::uint64_t key_ = 0;
};

}  // namespace heddle
