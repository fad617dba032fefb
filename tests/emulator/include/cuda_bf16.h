/// Stands in for CUDA's bf16 types, with their conversions and none of their arithmetic.
#pragma once

#include <bit>
#include <cstdint>

#include "vector_types.h"

struct __nv_bfloat16 {
  std::uint16_t bits;
};

struct alignas(4) __nv_bfloat162 {
  __nv_bfloat16 x, y;
};

/// To the nearest, ties to even.
inline __nv_bfloat16 __float2bfloat16(float value) {
  if (value != value) return {0x7FFF};
  const auto wide = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t kept = wide >> 16;
  const std::uint32_t lost = wide & 0xFFFFU;
  const bool up = lost > 0x8000U || (lost == 0x8000U && kept % 2 == 1);
  return {static_cast<std::uint16_t>(kept + up)};
}

inline float __bfloat162float(__nv_bfloat16 value) {
  return std::bit_cast<float>(std::uint32_t{value.bits} << 16);
}

inline __nv_bfloat162 __floats2bfloat162_rn(float x, float y) {
  return {__float2bfloat16(x), __float2bfloat16(y)};
}
inline float2 __bfloat1622float2(__nv_bfloat162 pair) {
  return {__bfloat162float(pair.x), __bfloat162float(pair.y)};
}
