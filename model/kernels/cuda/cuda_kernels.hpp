/// The kernels for NVIDIA GPUs: cuBLASLt's GEMMs, and our own fused kernels for the rest.
#pragma once

#include <memory>

#include "model/kernels/kernels.hpp"
#include "parallel/devices/cuda/cuda_device.hpp"

namespace heddle {

/// They run on the device's stream, and take all the memory that they need here.
std::unique_ptr<Kernels> make_cuda_kernels(CudaDevice& device);

}  // namespace heddle
