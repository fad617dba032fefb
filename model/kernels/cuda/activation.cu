/// Activations and gates, and the activations' backward fused with the gradient of the bias before them.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

constexpr int resident_blocks = 3;

/// The rows that a thread fetches at a time.
constexpr int depth = 4;

/// A smooth activation is x times the cumulative distribution function of some distribution.
template <Activation activation>
__device__ float cdf(float x) {
  return activation == Activation::gelu ? 0.5F + 0.5F * erff(x * 0.7071067812F) : 1 / (1 + __expf(-x));
}

template <Activation activation>
__device__ float slope(float x) {
  const float below = cdf<activation>(x);
  return below +
         x * (activation == Activation::gelu ? 0.3989422804F * __expf(-0.5F * x * x) : below * (1 - below));
}

template <class T, int N, Activation activation>
__global__ void __launch_bounds__(block_size) activate(const __grid_constant__ Activate op) {
  for_own_rows(op.x.rows, [&](int64_t row) {
    for_own_vecs<N>(op.x.cols, [&](int64_t col) {
      const Floats<N> x = load<N>(at<T>(op.x, row, col));
      store(generate<N>([&](int i) { return x[i] * cdf<activation>(x[i]); }), at<T>(op.out, row, col));
    });
  });
}

template <class T, int N>
__global__ void __launch_bounds__(block_size) multiply(const __grid_constant__ Multiply op) {
  for_own_rows(op.a.rows, [&](int64_t row) {
    for_own_vecs<N>(op.a.cols, [&](int64_t col) {
      store(load<N>(at<T>(op.a, row, col)) * load<N>(at<T>(op.b, row, col)), at<T>(op.out, row, col));
    });
  });
}

template <Activation activation, int N>
__device__ Floats<N> through(const Floats<N>& x, const Floats<N>& gradient) {
  if (activation == Activation::relu) return generate<N>([&](int i) { return x[i] > 0 ? gradient[i] : 0; });
  return gradient * generate<N>([&](int i) { return slope<activation>(x[i]); });
}

/// The columns are divided among the blocks along x, and the rows among those along y. Each of the latter
/// writes a row of `partial_sums`, unless it is alone and can add to the sums itself.
template <class T, int N, Activation activation>
__global__ void __launch_bounds__(block_size, resident_blocks)
    column_sums(const __grid_constant__ ColumnSums op, const Tensor partial_sums) {
  struct Terms {
    T* place;  ///< of x. If it is computed a second time, nvcc 13.0 splits the store in four.
    Vec<T, N> x;
    Vec<T, N> input;
  };
  constexpr bool activated = activation != Activation::none;
  for (int64_t left = int64_t{blockIdx.x} * warp_size * N; left < op.x.cols;
       left += int64_t{gridDim.x} * warp_size * N) {
    const int64_t col = left + threadIdx.x * N;
    Floats<N> sum{};
    pipelined_loop<depth>(
        blockIdx.y * blockDim.y + threadIdx.y, col < op.x.cols ? op.x.rows : 0, gridDim.y * blockDim.y,
        [&](int64_t row) {
          Terms terms{at<T>(op.x, row, col)};
          terms.x = fetch<N>(terms.place);
          if (activated) terms.input = fetch<N>(at<T>(op.input, row, col));
          return terms;
        },
        [&](int64_t, const Terms& terms) {
          Floats<N> x = widen(terms.x);
          if (activated) {
            x = through<activation>(widen(terms.input), x);
            store(x, terms.place);
          }
          sum += x;
        });
    sum = sum_over_groups(sum);
    if (threadIdx.y != 0 || col >= op.x.cols) continue;
    gridDim.y == 1 ? add_to(from(op.sums, col), sum) : store(sum, at<float>(partial_sums, blockIdx.y, col));
  }
}

}  // namespace

void run(const Activate& op, const Launcher& launcher) {
  with_vec({op.x, op.out}, {}, [&]<class T, int N>(Vec<T, N>) {
    const auto kernel = op.activation == Activation::gelu ? activate<T, N, Activation::gelu>
                                                          : activate<T, N, Activation::swish>;
    launcher.launch(kernel, group_per_row(launcher, op.x.rows, op.x.cols / N), op);
  });
}

void run(const Multiply& op, const Launcher& launcher) {
  with_vec({op.a, op.b, op.out}, {}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(multiply<T, N>, group_per_row(launcher, op.a.rows, op.a.cols / N), op);
  });
}

void run(const ColumnSums& op, const Launcher& launcher) {
  with_vec({op.x, op.input}, {op.sums}, [&]<class T, int N>(Vec<T, N>) {
    const dim3 threads = row_groups_for(warp_size);
    const unsigned across = launcher.blocks(divide_up(op.x.cols, warp_size * N), resident_blocks);
    const unsigned down =
        launcher.blocks(across * divide_up(op.x.rows, depth * threads.y), resident_blocks) / across;
    const Tensor partial_sums = down == 1 ? Tensor{.rows = 1} : launcher.workspace(down, op.x.cols);
    const auto kernel = op.activation == Activation::none   ? column_sums<T, N, Activation::none>
                        : op.activation == Activation::relu ? column_sums<T, N, Activation::relu>
                        : op.activation == Activation::gelu ? column_sums<T, N, Activation::gelu>
                                                            : column_sums<T, N, Activation::swish>;
    launcher.launch(kernel, {dim3(across, static_cast<unsigned>(partial_sums.rows)), threads}, op,
                    partial_sums);
    if (partial_sums.rows > 1) add_partial_sums(partial_sums, {op.sums}, launcher);
  });
}

}  // namespace heddle::gpu
