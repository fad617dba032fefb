#include "model/kernels/cuda/bias.hpp"

#include <cuda_bf16.h>

namespace heddle {

namespace {

constexpr int threads = 256;

__global__ void __launch_bounds__(threads) convert(Tensor from, Tensor to) {
  const int64_t i = int64_t{blockIdx.x} * threads + threadIdx.x;
  if (i >= to.rows) return;
  const float value = reinterpret_cast<const float*>(from.data)[i * from.stride];
  if (to.type == DType::fp32) {
    reinterpret_cast<float*>(to.data)[i] = value;
  } else {
    reinterpret_cast<__nv_bfloat16*>(to.data)[i] = __float2bfloat16(value);
  }
}

}  // namespace

void convert_bias(CudaDevice& device, Tensor from, Tensor to) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(divide_up(to.rows, threads)));
  config.blockDim = dim3(threads);
  config.stream = device.stream();
  check(cudaLaunchKernelEx(&config, convert, from, to));
}

}  // namespace heddle
