/// Marks the few functions that CUDA kernels share with the host.
#pragma once

#ifdef __CUDACC__
#define HEDDLE_PORTABLE __host__ __device__
#else
#define HEDDLE_PORTABLE
#endif
