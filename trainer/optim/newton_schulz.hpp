/// Muon's approximate orthogonalisation: U Σ Vᵀ becomes U Σ′ Vᵀ, with all but the smallest of Σ′ near 1.
#pragma once

#include "model/kernels/kernels.hpp"
#include "parallel/devices/arena.hpp"

namespace heddle {

/// Replaces each of `count` fp32 matrices, stacked by rows, with its orthogonalisation times `scale`. It
/// multiplies in `type`, in memory that it gives back to the `workspace`.
void orthogonalize(Tensor stacked, int64_t count, float scale, DType type, Kernels& kernels,
                   Arena& workspace);

}  // namespace heddle
