#include "parallel/devices/cuda/status.hpp"

#include <filesystem>

#include "parallel/core/messages.hpp"

namespace heddle {

void check(cudaError_t status, const char* file, int line) {
  if (status == cudaSuccess) return;
  const bool other_gpu =
      status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  throw Error("CUDA failed at {}:{}: {}{}", std::filesystem::path(file).filename().string(), line,
              cudaGetErrorString(status),
              other_gpu ? "; build for this GPU with launch/setup -DCMAKE_CUDA_ARCHITECTURES=native" : "");
}

}  // namespace heddle
