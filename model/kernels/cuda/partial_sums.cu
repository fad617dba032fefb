/// The second stage of every sum over blocks.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/teams.cuh"

namespace heddle::gpu {

namespace {

constexpr int team_size = 16;

struct Totals {
  float* vectors[3];
  int64_t size;  ///< of each
};

__global__ void __launch_bounds__(block_size)
    add_parts_kernel(const Tensor parts, const __grid_constant__ Totals totals) {
  float* const total = totals.vectors[blockIdx.y];
  if (total == nullptr) return;
  const int64_t col = int64_t{blockIdx.x} * team_size + threadIdx.x;
  Floats<1> sum{};
  stream<16>(
      threadIdx.y, col < totals.size ? parts.rows : 0, block_size / team_size,
      [&](int64_t row) { return load<1>(at<float>(parts, row, blockIdx.y * totals.size + col)); },
      [&](int64_t, Floats<1> part) { sum += part; });
  sum = sum_over_teams(sum);
  if (threadIdx.y == 0 && col < totals.size) add_to(total + col, sum);
}

}  // namespace

void add_parts(Tensor parts, std::initializer_list<Tensor> totals, const Launcher& launcher) {
  const auto count = static_cast<unsigned>(totals.size());
  Totals targets{.size = parts.cols / count};
  std::transform(totals.begin(), totals.end(), targets.vectors,
                 [](Tensor total) { return total.row<float>(0); });
  const dim3 blocks(static_cast<unsigned>(divide_up(targets.size, team_size)), count);
  launcher.launch(add_parts_kernel, {blocks, dim3(team_size, block_size / team_size)}, parts, targets);
}

}  // namespace heddle::gpu
