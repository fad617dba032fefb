/// Puts a bias into the form that cuBLASLt takes: dense, aligned, and of the result's type.
#pragma once

#include "parallel/devices/cuda/cuda_device.hpp"

namespace heddle {

/// From an fp32 vector to a dense one of either type, rounding to the nearest.
void convert_bias(CudaDevice& device, Tensor from, Tensor to);

}  // namespace heddle
