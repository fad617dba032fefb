/// The second stage of every sum over blocks.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

constexpr int group_width = 16;

struct Totals {
  float* vectors[3];
  int64_t size;  ///< of each
};

__global__ void __launch_bounds__(block_size)
    add_partial_sums_kernel(const Tensor partial_sums, const __grid_constant__ Totals totals) {
  float* const total = totals.vectors[blockIdx.y];
  if (total == nullptr) return;
  const int64_t col = int64_t{blockIdx.x} * group_width + threadIdx.x;
  Floats<1> sum{};
  pipelined_loop<16>(
      threadIdx.y, col < totals.size ? partial_sums.rows : 0, block_size / group_width,
      [&](int64_t row) { return load<1>(at<float>(partial_sums, row, blockIdx.y * totals.size + col)); },
      [&](int64_t, Floats<1> part) { sum += part; });
  sum = sum_over_groups(sum);
  if (threadIdx.y == 0 && col < totals.size) add_to(total + col, sum);
}

}  // namespace

void add_partial_sums(Tensor partial_sums, std::initializer_list<Tensor> totals, const Launcher& launcher) {
  const auto count = static_cast<unsigned>(totals.size());
  Totals targets{.size = partial_sums.cols / count};
  std::transform(totals.begin(), totals.end(), targets.vectors,
                 [](Tensor total) { return total.row<float>(0); });
  const dim3 blocks(static_cast<unsigned>(divide_up(targets.size, group_width)), count);
  launcher.launch(add_partial_sums_kernel, {blocks, dim3(group_width, block_size / group_width)},
                  partial_sums, targets);
}

}  // namespace heddle::gpu
