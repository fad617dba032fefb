/// A random permutation that is computed and not stored, so that any position in an epoch is reached at once.
#pragma once

#include <bit>
#include <utility>

#include "parallel/core/random.hpp"
#include "parallel/core/range.hpp"

namespace heddle {

/// A Feistel network permutes the numbers below a power of four. Applying it again to a result that is too
/// large (cycle walking) leaves a permutation of [0, size).
class Permutation {
 public:
  Permutation(int64_t size, Random key)
      : size_(size),
        half_bits_(std::max(least_half_bits, (static_cast<int>(std::bit_width(size_)) + 1) / 2)),
        key_(key) {}

  int64_t operator[](int64_t place) const {
    uint64_t number = scramble(place);
    while (number >= size_) number = scramble(number);
    return static_cast<int64_t>(number);
  }

 private:
  static constexpr int rounds = 8;
  static constexpr int least_half_bits = 4;  ///< narrower halves mix poorly

  uint64_t scramble(uint64_t number) const {
    const uint64_t mask = (uint64_t{1} << half_bits_) - 1;
    uint64_t left = number >> half_bits_;
    uint64_t right = number & mask;
    for (int round = 0; round < rounds; ++round) {
      left = std::exchange(right, left ^ (key_.at(round).bits(static_cast<uint32_t>(right)) & mask));
    }
    return left << half_bits_ | right;
  }

  uint64_t size_;
  int half_bits_;
  Random key_;
};

}  // namespace heddle
