/// Dropout masks, a Vec at a time, from the same functions as on the CPU.
#pragma once

#include <span>

#include "model/kernels/cuda/vec.cuh"
#include "model/kernels/tokens.hpp"

namespace heddle::gpu {

/// Without dropout, a call need not have tokens.
__device__ inline Token token_for(const Dropout& dropout, std::span<const Token> tokens, int64_t row) {
  return dropout.threshold == 0 ? Token{} : tokens[row];
}

/// dropout(v), where element i takes draw number `first + i · step` of a token's stream.
template <int N>
__device__ Floats<N> drop(const Floats<N>& v, const Dropout& dropout, Random draws, int64_t first,
                          int64_t step = 1) {
  if (dropout.threshold == 0) return v;
  return generate<N>([&](int i) {
    const uint32_t draw = static_cast<uint32_t>(first) + i * static_cast<uint32_t>(step);
    return dropout.keeps(draws, draw) ? v[i] * dropout.scale : 0;
  });
}

}  // namespace heddle::gpu
