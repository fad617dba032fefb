/// A block's dynamic shared memory, and asynchronous copies into it.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "model/kernels/cuda/vec.cuh"

namespace heddle {
extern __shared__ __align__(128) unsigned char dynamic_shared[];
}

namespace heddle::gpu {

/// What a block can have on sm_86 and sm_89, which offer the least.
constexpr size_t most_shared_bytes = 99 << 10;

/// Waits for all the copies that the block has started.
__device__ inline void finish_copies() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

}  // namespace heddle::gpu
