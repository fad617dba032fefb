/// Rotary position embeddings. A thread turns a Vec of a head's first half, with its partner in the second.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

template <class T, int N>
__global__ void __launch_bounds__(block_size) rotate(const __grid_constant__ Rotate op) {
  const auto half = static_cast<int>(op.angles.cols / 2);
  for_own_rows(op.x.rows, [&](int64_t row) {
    const float* const sines = at<float>(op.angles, row_or_last(op.tokens[row].position, op.angles));
    for_own_vecs<N>(op.x.cols / 2, [&](int64_t point) {
      const int feature = static_cast<int>(point) % half;
      T* const place = at<T>(op.x, row, 2 * point - feature);
      const Floats<N> sine = load<N>(sines + feature) * (op.back ? -1.0F : 1.0F);
      const Floats<N> cosine = load<N>(sines + half + feature);
      const Floats<N> x = load<N>(place);
      const Floats<N> y = load<N>(place + half);
      store(x * cosine - y * sine, place);
      store(x * sine + y * cosine, place + half);
    });
  });
}

}  // namespace

void run(const Rotate& op, const Launcher& launcher) {
  with_vec({op.x.slice_cols({0, op.angles.cols / 2}), op.angles}, {}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(rotate<T, N>, group_per_row(launcher, op.x.rows, op.x.cols / 2 / N), op);
  });
}

}  // namespace heddle::gpu
