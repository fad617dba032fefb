/// From one type to the other: gradients that travel in bf16, and biases as cuBLASLt takes them.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/teams.cuh"

namespace heddle::gpu {

namespace {

template <class From, class To>
__global__ void __launch_bounds__(block_size) convert(const Convert op) {
  for_own_rows(op.to.rows, [&](int64_t row) {
    for_own_packs<1>(op.to.cols, [&](int64_t col) {
      store(load<1>(at<From>(op.from, row) + col), at<To>(op.to, row) + col);
    });
  });
}

}  // namespace

void run(const Convert& op, const Launcher& launcher) {
  const unsigned team = op.to.cols == 1 ? 1 : block_size;
  const Grid grid{launcher.blocks(divide_up(op.to.rows, block_size / team)), dim3(team, block_size / team)};
  with_element(op.from.type, [&]<class From>(From) {
    with_element(op.to.type, [&]<class To>(To) { launcher.launch(convert<From, To>, grid, op); });
  });
}

}  // namespace heddle::gpu
