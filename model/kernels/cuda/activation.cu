/// Activations, gates and dropout, and the activations' backward fused with the gradient of the bias before
/// them.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/dropout.cuh"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

constexpr int resident_blocks = 3;

/// The rows that a thread fetches at a time.
constexpr int depth = 4;

/// GELU and swish are x times the cumulative distribution function of some distribution.
template <Activation activation>
__device__ float cdf(float x) {
  if (activation == Activation::gelu) return 0.5F + 0.5F * erff(x * 0.7071067812F);
  return __fdividef(
      1, 1 + __expf(activation == Activation::gelu_tanh ? -x * (gelu_linear + gelu_cubic * x * x) : -x));
}

template <Activation activation>
__device__ float activated(float x) {
  return activation == Activation::tanh ? tanhf(x) : x * cdf<activation>(x);
}

template <Activation activation>
__device__ float slope(float x) {
  if (activation == Activation::tanh) return 1 - tanhf(x) * tanhf(x);
  const float below = cdf<activation>(x);
  if (activation == Activation::gelu) return below + x * (0.3989422804F * __expf(-0.5F * x * x));
  const float inner = activation == Activation::gelu_tanh ? gelu_linear + 3 * gelu_cubic * x * x : 1;
  return below + x * (below * (1 - below) * inner);
}

/// Calls `body` with the activation as a constant, which is one that no GEMM applies.
template <class Body>
auto with_smooth(Activation activation, Body body) {
  switch (activation) {
    case Activation::gelu: return body(std::integral_constant<Activation, Activation::gelu>());
    case Activation::gelu_tanh: return body(std::integral_constant<Activation, Activation::gelu_tanh>());
    case Activation::swish: return body(std::integral_constant<Activation, Activation::swish>());
    default: return body(std::integral_constant<Activation, Activation::tanh>());
  }
}

template <class T, int N, Activation activation>
__global__ void __launch_bounds__(block_size) activate(const __grid_constant__ Activate op) {
  for_own_rows(op.x.rows, [&](int64_t row) {
    for_own_vecs<N>(op.x.cols, [&](int64_t col) {
      const Floats<N> x = load<N>(at<T>(op.x, row, col));
      store(generate<N>([&](int i) { return activated<activation>(x[i]); }), at<T>(op.out, row, col));
    });
  });
}

template <class T, int N>
__global__ void __launch_bounds__(block_size) gemm_epilogue(const __grid_constant__ Gemm op) {
  for_own_rows(op.out.rows, [&](int64_t row) {
    for_own_vecs<N>(op.out.cols, [&](int64_t col) {
      const Floats<N> x = load<N>(at<T>(op.out, row, col)) + load_if_given<N>(op.bias, col);
      store(generate<N>([&](int i) { return op.relu && x[i] < 0 ? 0 : x[i]; }), at<T>(op.out, row, col));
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

template <class T, int N>
__global__ void __launch_bounds__(block_size) drop_features(const __grid_constant__ ApplyDropout op) {
  for_own_rows(op.x.rows, [&](int64_t row) {
    const Random draws = op.dropout.of(token_for(op.dropout, op.tokens, row));
    for_own_vecs<N>(op.x.cols, [&](int64_t col) {
      store(drop(load<N>(at<T>(op.x, row, col)) * op.scale, op.dropout, draws, op.first_feature + col),
            at<T>(op.out, row, col));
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
  constexpr bool follows_activation = activation != Activation::none;
  for (int64_t left = int64_t{blockIdx.x} * warp_size * N; left < op.x.cols;
       left += int64_t{gridDim.x} * warp_size * N) {
    const int64_t col = left + threadIdx.x * N;
    Floats<N> sum{};
    pipelined_loop<depth>(
        blockIdx.y * blockDim.y + threadIdx.y, col < op.x.cols ? op.x.rows : 0, gridDim.y * blockDim.y,
        [&](int64_t row) {
          Terms terms{at<T>(op.x, row, col)};
          terms.x = fetch<N>(terms.place);
          if (follows_activation) terms.input = fetch<N>(at<T>(op.input, row, col));
          return terms;
        },
        [&](int64_t, const Terms& terms) {
          Floats<N> x = widen(terms.x);
          if (follows_activation) {
            x = through<activation>(widen(terms.input), x);
            store(x, terms.place);
          }
          sum += x;
        });
    if (!given(op.sums)) continue;
    sum = sum_over_groups(sum);
    if (threadIdx.y != 0 || col >= op.x.cols) continue;
    gridDim.y == 1 ? add_to(from(op.sums, col), sum) : store(sum, at<float>(partial_sums, blockIdx.y, col));
  }
}

}  // namespace

void run(const Activate& op, const Launcher& launcher) {
  with_vec({op.x, op.out}, {}, [&]<class T, int N>(Vec<T, N>) {
    const auto kernel =
        with_smooth(op.activation, [](auto smooth) { return activate<T, N, decltype(smooth)::value>; });
    launcher.launch(kernel, group_per_row(launcher, op.x.rows, op.x.cols / N), op);
  });
}

void run_epilogue(const Gemm& op, const Launcher& launcher) {
  with_vec({op.out}, {op.bias}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(gemm_epilogue<T, N>, group_per_row(launcher, op.out.rows, op.out.cols / N), op);
  });
}

void run(const Multiply& op, const Launcher& launcher) {
  with_vec({op.a, op.b, op.out}, {}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(multiply<T, N>, group_per_row(launcher, op.a.rows, op.a.cols / N), op);
  });
}

void run(const ApplyDropout& op, const Launcher& launcher) {
  with_vec({op.x, op.out}, {}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(drop_features<T, N>, group_per_row(launcher, op.x.rows, op.x.cols / N), op);
  });
}

void run(const ColumnSums& op, const Launcher& launcher) {
  with_vec({op.x, op.input}, {op.sums}, [&]<class T, int N>(Vec<T, N>) {
    const dim3 threads = row_groups_for(warp_size);
    const unsigned across = launcher.blocks(divide_up(op.x.cols, warp_size * N), resident_blocks);
    const unsigned down =
        launcher.blocks(across * divide_up(op.x.rows, depth * threads.y), resident_blocks) / across;
    const Tensor partial_sums = down == 1 ? Tensor{.rows = 1} : launcher.workspace(down, op.x.cols);
    const auto kernel = op.activation == Activation::none ? column_sums<T, N, Activation::none>
                        : op.activation == Activation::relu
                            ? column_sums<T, N, Activation::relu>
                            : with_smooth(op.activation, [](auto smooth) {
                                return column_sums<T, N, decltype(smooth)::value>;
                              });
    launcher.launch(kernel, {dim3(across, static_cast<unsigned>(partial_sums.rows)), threads}, op,
                    partial_sums);
    if (op.sums && partial_sums.rows > 1) add_partial_sums(partial_sums, {op.sums}, launcher);
  });
}

}  // namespace heddle::gpu
