/// Divides matrices by their Frobenius norms. The blocks along x share a matrix, and the matrices lie along
/// y.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

__global__ void __launch_bounds__(block_size) sum_squares(const Normalize op, const Tensor partial_sums) {
  const int64_t height = op.x.rows / op.count;
  float squares = 0;
  for_own_rows(height, [&](int64_t row) {
    scan_row(at<float>(op.x, blockIdx.y * height + row), op.x.cols,
             [&](int64_t, auto v) { squares += sum_of(v * v); });
  });
  squares = GroupReduce()(squares, Plus());
  if (threadIdx.x == 0) *at<float>(partial_sums, blockIdx.x, blockIdx.y) = squares;
}

template <class T>
__global__ void __launch_bounds__(block_size) divide_by_norm(const Normalize op, const Tensor partial_sums) {
  const int64_t height = op.x.rows / op.count;
  float squares = 0;
  for_own_vecs<1>(partial_sums.rows,
                  [&](int64_t part) { squares += *at<float>(partial_sums, part, blockIdx.y); });
  const float factor = Normalize::factor(GroupReduce()(squares, Plus()));
  for_own_rows(height, [&](int64_t row) {
    const float* const from = at<float>(op.x, blockIdx.y * height + row);
    T* const to = at<T>(op.out, blockIdx.y * height + row);
    for_own_vecs<1>(op.x.cols, [&](int64_t col) { store(load<1>(from + col) * factor, to + col); });
  });
}

}  // namespace

void run(const Normalize& op, const Launcher& launcher) {
  constexpr int blocks_per_multiprocessor = 8;
  const int64_t parts = divide_up(launcher.blocks(op.x.rows, blocks_per_multiprocessor), op.count);
  const Tensor partial_sums = launcher.workspace(parts, op.count);
  const Grid grid{dim3(partial_sums.rows, op.count), block_size};
  launcher.launch(sum_squares, grid, op, partial_sums);
  with_element(op.out.type, [&]<class T>(T) { launcher.launch(divide_by_norm<T>, grid, op, partial_sums); });
}

}  // namespace heddle::gpu
