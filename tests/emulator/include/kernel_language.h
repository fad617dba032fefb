/// What nvcc gives every .cu file unasked: CUDA's keywords and its built-in functions.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>

#include "cuda_runtime.h"
#include "tests/emulator/gpu/warps.hpp"

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))

// The C library has these names for its own use.
#define __expf expf
#define __logf logf

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __popc(unsigned bits) { return std::popcount(bits); }

template <class T>
T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

using CallSite = heddle::emulator::Site;

inline void __syncthreads(CallSite site = CallSite::here()) { heddle::emulator::meet_block(site); }

inline void __syncwarp(unsigned mask = heddle::emulator::all_lanes, CallSite site = CallSite::here()) {
  heddle::emulator::meet_warp(site, mask, nullptr, nullptr);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, CallSite site = CallSite::here()) {
  return heddle::emulator::ballot(site, mask, vote);
}

/// In all three, the warp is cut into runs of `width` lanes.
template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32, CallSite site = CallSite::here()) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) >= 4);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  const int run = heddle::emulator::lane_index() & -width;
  bits = heddle::emulator::shuffle(site, mask, bits, run + (source & (width - 1)));
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, CallSite site = CallSite::here()) {
  const int own = heddle::emulator::lane_index() & (width - 1);
  const int source = own + static_cast<int>(delta);
  return __shfl_sync(mask, value, source < width ? source : own, width, site);
}

/// A lane may read from an earlier run, but not from a later one.
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32, CallSite site = CallSite::here()) {
  const int own = heddle::emulator::lane_index();
  const int source = own ^ flipped;
  return __shfl_sync(mask, value, source <= (own | (width - 1)) ? source : own, 32, site);
}
