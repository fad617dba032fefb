#include "model/kernels/cuda/kernel_launcher.hpp"

#include "parallel/core/messages.hpp"
#include "parallel/devices/cuda/cuda_device.hpp"

namespace heddle::gpu {

namespace {

constexpr int64_t workspace_floats = 4 << 20;

}  // namespace

Launcher::Launcher(CudaDevice& device)
    : stream_(device.stream()),
      multiprocessors_(device.properties().multiProcessorCount),
      workspace_(device.allocate(workspace_floats * size_of(DType::fp32),
                                 {"the kernels' partial sums", "end the other programs on this GPU"})) {}

unsigned Launcher::blocks(int64_t tasks, int per_multiprocessor) const {
  return static_cast<unsigned>(std::min(tasks, multiprocessors_ * per_multiprocessor));
}

Tensor Launcher::workspace(int64_t wanted, int64_t cols) const {
  if (cols > workspace_floats) {
    throw InputError(
        "a GPU sums up to {} features at a time, not {}; lower model.d-model, or use --device cpu",
        workspace_floats, cols);
  }
  return {workspace_.get(), DType::fp32, std::min(wanted, workspace_floats / cols), cols};
}

Tensor Launcher::zeroed_workspace(int64_t wanted, int64_t cols) const {
  const Tensor all = workspace(wanted, cols);
  check(cudaMemsetAsync(all.data, 0, all.bytes(), stream_));
  return all;
}

}  // namespace heddle::gpu
