/// Copies: from one type to the other, onto what is there, and of chosen rows.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

template <class From, class To>
__global__ void __launch_bounds__(block_size) convert(const Convert op) {
  for_own_rows(op.to.rows, [&](int64_t row) {
    for_own_vecs<1>(op.to.cols, [&](int64_t col) {
      store(load<1>(at<From>(op.from, row) + col), at<To>(op.to, row) + col);
    });
  });
}

template <class From, class To>
__global__ void __launch_bounds__(block_size) add_to(const Add op) {
  for_own_rows(op.to.rows, [&](int64_t row) {
    for_own_vecs<1>(op.to.cols, [&](int64_t col) {
      store(load<1>(at<To>(op.to, row) + col) + load<1>(at<From>(op.from, row) + col),
            at<To>(op.to, row) + col);
    });
  });
}

template <class T>
__global__ void __launch_bounds__(block_size) gather_rows(const GatherRows op) {
  for_own_rows(static_cast<int64_t>(op.rows.size()), [&](int64_t row) {
    for_own_vecs<1>(op.from.cols, [&](int64_t col) {
      store(load<1>(at<T>(op.from, op.rows[row]) + col), at<T>(op.to, row) + col);
    });
  });
}

template <class T>
__global__ void __launch_bounds__(block_size) scatter_rows(const ScatterRows op) {
  for_own_rows(static_cast<int64_t>(op.rows.size()), [&](int64_t row) {
    for_own_vecs<1>(op.from.cols, [&](int64_t col) {
      store(load<1>(at<T>(op.from, row) + col), at<T>(op.to, op.rows[row]) + col);
    });
  });
}

}  // namespace

void run(const Convert& op, const Launcher& launcher) {
  const unsigned group = op.to.cols == 1 ? 1 : block_size;
  const Grid grid{launcher.blocks(divide_up(op.to.rows, block_size / group)),
                  dim3(group, block_size / group)};
  with_element(op.from.type, [&]<class From>(From) {
    with_element(op.to.type, [&]<class To>(To) { launcher.launch(convert<From, To>, grid, op); });
  });
}

void run(const Add& op, const Launcher& launcher) {
  const Grid grid = group_per_row(launcher, op.to.rows, op.to.cols);
  with_element(op.from.type, [&]<class From>(From) {
    with_element(op.to.type, [&]<class To>(To) { launcher.launch(add_to<From, To>, grid, op); });
  });
}

void run(const GatherRows& op, const Launcher& launcher) {
  const Grid grid = group_per_row(launcher, std::ssize(op.rows), op.from.cols);
  with_element(op.from.type, [&]<class T>(T) { launcher.launch(gather_rows<T>, grid, op); });
}

void run(const ScatterRows& op, const Launcher& launcher) {
  const Grid grid = group_per_row(launcher, std::ssize(op.rows), op.from.cols);
  with_element(op.from.type, [&]<class T>(T) { launcher.launch(scatter_rows<T>, grid, op); });
}

}  // namespace heddle::gpu
