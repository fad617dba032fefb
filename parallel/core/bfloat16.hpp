/// The bfloat16 type for host code: the upper half of a float.
#pragma once

#include <bit>
#include <cstdint>

namespace heddle {

struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;

  /// Rounds to the nearest, ties to even. A NaN stays one.
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<std::uint32_t>(value);
    const bool nan = (wide & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<std::uint16_t>(nan ? 0x7FC0U : (wide + 0x7FFFU + ((wide >> 16) & 1U)) >> 16);
  }

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

}  // namespace heddle
