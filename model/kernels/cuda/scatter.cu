/// Copies rows to places of their own: a decoding step's keys and values into the KV cache.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/teams.cuh"

namespace heddle::gpu {

namespace {

template <class T>
__global__ void __launch_bounds__(block_size) scatter_rows(const ScatterRows op) {
  for_own_rows(static_cast<int64_t>(op.rows.size()), [&](int64_t row) {
    for_own_packs<1>(op.from.cols, [&](int64_t col) {
      store(load<1>(at<T>(op.from, row) + col), at<T>(op.to, op.rows[row]) + col);
    });
  });
}

}  // namespace

void run(const ScatterRows& op, const Launcher& launcher) {
  const Grid grid = team_per_row(launcher, std::ssize(op.rows), op.from.cols);
  with_element(op.from.type, [&]<class T>(T) { launcher.launch(scatter_rows<T>, grid, op); });
}

}  // namespace heddle::gpu
