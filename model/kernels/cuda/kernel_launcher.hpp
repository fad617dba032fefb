/// Queues kernels on a device's stream, and lends them the workspace that holds their partial sums.
#pragma once

#include <cuda_runtime.h>

#include "parallel/devices/cuda/handles.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {
class CudaDevice;
}

namespace heddle::gpu {

struct Grid {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;  ///< dynamic
};

class Launcher {
 public:
  /// Blocks for each multiprocessor: so many that it never runs out of work.
  static constexpr int unlimited = 256;

  explicit Launcher(CudaDevice& device);

  /// A grid with no blocks launches nothing.
  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) const {
    if (grid.blocks.x == 0 || grid.blocks.y == 0) return;
    if (grid.shared_bytes > default_shared_bytes) {
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 static_cast<int>(grid.shared_bytes)));
    }
    cudaLaunchConfig_t config{};
    config.gridDim = grid.blocks;
    config.blockDim = grid.threads;
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  /// One block for each task, up to a limit. Every kernel's blocks loop over the tasks that are left.
  unsigned blocks(int64_t tasks, int per_multiprocessor = unlimited) const;

  /// A dense fp32 matrix of the `wanted` rows, or of as many as fit. It is the same memory every time.
  Tensor workspace(int64_t wanted, int64_t cols) const;
  Tensor zeroed_workspace(int64_t wanted, int64_t cols) const;

 private:
  /// A kernel must opt in to more than 48 KB, in which its static shared memory counts too.
  static constexpr size_t default_shared_bytes = 32 << 10;

  cudaStream_t stream_;
  int64_t multiprocessors_;
  Buffer workspace_;
};

}  // namespace heddle::gpu
