/// Puts a bias into the form that cuBLASLt takes: dense, aligned, and of the result's type.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/teams.cuh"

namespace heddle::gpu {

namespace {

template <class T>
__global__ void __launch_bounds__(block_size) convert(const Tensor bias, const Tensor converted) {
  for_own_rows(converted.rows,
               [&](int64_t row) { store(load<1>(at<float>(bias, row)), at<T>(converted, row)); });
}

}  // namespace

void convert_bias(Tensor bias, Tensor converted, const Launcher& launcher) {
  const Grid thread_per_row{launcher.blocks(divide_up(converted.rows, block_size)), dim3(1, block_size)};
  with_element(converted.type,
               [&]<class T>(T) { launcher.launch(convert<T>, thread_per_row, bias, converted); });
}

}  // namespace heddle::gpu
