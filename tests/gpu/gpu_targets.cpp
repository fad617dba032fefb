#include "model/kernels/cuda/cuda_kernels.hpp"
#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {

std::vector<Target> targets() {
  return {{"cuda", [] {
             auto device = std::make_unique<CudaDevice>();
             auto kernels = make_cuda_kernels(*device);
             return Target::Opened{std::move(device), std::move(kernels)};
           }}};
}

}  // namespace heddle
