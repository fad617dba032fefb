/// Bias, dropout, residual sum and layer norm in one pass over each row, and their backward in another.
///
/// A thread holds its first Vec of a row in registers, and fetches that of its next row meanwhile. That is
/// all of a row of up to 2048 features in bf16, or 1024 in fp32. A `wide` row has further Vecs, which are
/// read again for every use.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/dropout.cuh"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

/// On a multiprocessor at a time. Wide rows take more registers, and have half as many or so.
constexpr int forward_blocks = 4;
constexpr int backward_blocks = 3;

/// A block of the backward leaves three rows of partial sums, which is worth it only for some rows of work.
constexpr int64_t least_rows_per_group = 8;

/// This thread's Vecs after its first. A wide row has a block to itself, and so is never past the end.
template <int N, bool wide, class Body>
__device__ __forceinline__ void for_further_vecs(int64_t cols, Body body) {
  if constexpr (wide) for_own_vecs<N>(cols, body, 1);
}

/// Calls `body(row, real, fetch(row, col))` for this row group's rows and this thread's first Vec. For the
/// sake of barriers all threads of a block make as many calls, even where that Vec is not `real`.
template <int N, class Fetch, class Body>
__device__ __forceinline__ void for_fetched_rows(const Tensor& shape, Fetch fetch, Body body) {
  const unsigned col = threadIdx.x * N;
  const unsigned groups = gridDim.x * blockDim.y;
  const auto real = [&](int64_t top) { return top + threadIdx.y < shape.rows && col < shape.cols; };
  decltype(fetch(0, 0)) next{};
  for (int64_t top = int64_t{blockIdx.x * blockDim.y} - groups; top < shape.rows; top += groups) {
    const auto fetched = next;
    if (real(top + groups)) next = fetch(top + groups + threadIdx.y, col);
    if (top >= 0) body(top + threadIdx.y, real(top), fetched);
  }
}

template <class T, int N, bool wide>
__global__ void __launch_bounds__(block_size, wide ? 2 : forward_blocks)
    add_norm(const __grid_constant__ AddNorm op) {
  struct Terms {
    Vec<T, N> x;
    Vec<T, N> branch;
    Token token;
  };
  const auto fetch_terms = [&](int64_t row, int64_t col) {
    Terms terms{fetch<N>(at<T>(op.x, row, col))};
    if (given(op.branch)) terms.branch = fetch<N>(at<T>(op.branch, row, col));
    if (given(op.branch)) terms.token = token_for(op.dropout, op.tokens, row);
    return terms;
  };
  const auto add = [&](const Terms& terms, int64_t col) {
    if (!given(op.branch)) return widen(terms.x);
    const Floats<N> branch = widen(terms.branch) + load_if_given<N>(op.bias, col);
    return widen(terms.x) + drop(branch, op.dropout, op.dropout.of(terms.token), col);
  };

  const unsigned own = threadIdx.x * N;
  const float per_feature = 1 / static_cast<float>(op.x.cols);
  GroupReduce group_reduce;
  for_fetched_rows<N>(op.x, fetch_terms, [&](int64_t row, bool real, const Terms& terms) {
    const Floats<N> held = real ? add(terms, own) : Floats<N>{};
    const auto for_sums = [&](auto use) {
      if (real) use(own, held);
      for_further_vecs<N, wide>(op.x.cols, [&](int64_t col) { use(col, add(fetch_terms(row, col), col)); });
    };
    if (!given(op.norm.gain)) {
      return for_sums([&](int64_t col, Floats<N> sum) { store(sum, at<T>(op.out, row, col)); });
    }

    float total = 0;
    for_sums([&](int64_t, Floats<N> sum) { total += sum_of(sum); });
    const float mean = given(op.norm.shift) ? group_reduce(total, Plus()) * per_feature : 0;
    float squares = 0;
    for_sums([&](int64_t, Floats<N> sum) { squares += sum_of((sum - mean) * (sum - mean)); });
    const float inverse_std = rsqrtf(group_reduce(squares, Plus()) * per_feature + op.norm.epsilon);
    for_sums([&](int64_t col, Floats<N> sum) {
      const Floats<N> out = (sum - mean) * inverse_std * load<N>(from(op.norm.gain, col)) +
                            load_if_given<N>(op.norm.shift, col);
      if (given(op.branch)) store(sum, at<T>(op.norm.input, row, col));
      store(out, at<T>(op.out, row, col));
      if (col == 0) store(Floats<2>{mean, inverse_std}, at<float>(op.norm.moments, row));
    });
  });
}

/// A block's share of the gradients of the gain, the shift and the bias, which end up side by side in its row
/// of `partial_sums`. A wide row has a block to itself, whose threads sum the further Vecs in place.
template <int N, bool wide>
class ParameterSums {
 public:
  enum Vector { gain, shift, bias, count };

  __device__ explicit ParameterSums(const Tensor& partial_sums, int64_t cols)
      : partial_sums_(partial_sums), cols_(cols) {
    for (int vector = 0; vector < count; ++vector) {
      for_further_vecs<N, wide>(cols_, [&](int64_t col) { store(Floats<N>{}, place(vector, col)); });
    }
  }

  __device__ void add(Vector vector, bool held, int64_t col, const Floats<N>& v) {
    held ? held_[vector] += v : add_to(place(vector, col), v);
  }

  __device__ void finish() {
    const unsigned own = threadIdx.x * N;
#pragma unroll
    for (int vector = 0; vector < count; ++vector) {
      const Floats<N> sum = sum_over_groups(held_[vector]);
      if (threadIdx.y == 0 && own < cols_) store(sum, place(vector, own));
    }
  }

 private:
  __device__ float* place(int vector, int64_t col) const {
    return at<float>(partial_sums_, blockIdx.x, vector * cols_ + col);
  }

  const Tensor& partial_sums_;
  int64_t cols_;
  Floats<N> held_[count] = {};
};

/// With h = gain · d_out and n the normalized input: g = inverse_std · (h - mean(h) - n · mean(h · n)).
/// RMSNorm lacks the term mean(h).
template <class T, int N, bool wide>
__global__ void __launch_bounds__(block_size, wide ? 2 : backward_blocks)
    add_norm_gradient(const __grid_constant__ AddNormGradient op,
                      const __grid_constant__ Tensor partial_sums) {
  struct Terms {
    Vec<T, N> d_out;
    Vec<T, N> input;
    Floats<2> moments;
    Token token;

    __device__ Floats<N> normalized() const { return (widen(input) - moments[0]) * moments[1]; }
  };
  const bool normed = given(op.norm.gain);
  const auto fetch_terms = [&](int64_t row, int64_t col) {
    Terms terms{fetch<N>(at<T>(op.d_out, row, col))};
    if (normed) terms.input = fetch<N>(at<T>(op.norm.input, row, col));
    if (normed) terms.moments = fetch<2>(at<float>(op.norm.moments, row));
    if (given(op.d_branch)) terms.token = token_for(op.dropout, op.tokens, row);
    return terms;
  };

  const unsigned own = threadIdx.x * N;
  const float per_feature = 1 / static_cast<float>(op.d_out.cols);
  GroupReduce group_reduce;
  ParameterSums<N, wide> sums(partial_sums, op.d_out.cols);
  for_fetched_rows<N>(op.d_out, fetch_terms, [&](int64_t row, bool real, const Terms& held_terms) {
    const auto for_terms = [&](auto use) {
      if (real) use(own, held_terms, true);
      for_further_vecs<N, wide>(op.d_out.cols, [&](int64_t col) { use(col, fetch_terms(row, col), false); });
    };
    Floats<2> means{};
    if (normed) {
      for_terms([&](int64_t col, const Terms& terms, bool held) {
        const Floats<N> d = widen(terms.d_out);
        const Floats<N> n = terms.normalized();
        const Floats<N> h = d * load<N>(from(op.norm.gain, col));
        means += Floats<2>{sum_of(h), sum_of(h * n)};
        sums.add(sums.gain, held, col, d * n);
        sums.add(sums.shift, held, col, d);
      });
      means = group_reduce(means, Plus()) * per_feature;
      if (!given(op.norm.shift)) means[0] = 0;
    }
    for_terms([&](int64_t col, const Terms& terms, bool held) {
      Floats<N> g = widen(terms.d_out);
      if (normed) {
        const Floats<N> h = g * load<N>(from(op.norm.gain, col));
        g = (h - means[0] - terms.normalized() * means[1]) * terms.moments[1];
      }
      op.accumulate ? add_to(at<T>(op.d_x, row, col), g) : store(g, at<T>(op.d_x, row, col));
      if (!given(op.d_branch)) return;
      const Floats<N> d_branch = drop(g, op.dropout, op.dropout.of(terms.token), col);
      store(d_branch, at<T>(op.d_branch, row, col));
      sums.add(sums.bias, held, col, d_branch);
    });
  });
  sums.finish();
}

/// Single elements are slow anyway, and have only the kernels for wide rows.
template <int N>
constexpr bool always_wide = N == 1;

}  // namespace

void run(const AddNorm& op, const Launcher& launcher) {
  const Normalization& norm = op.norm;
  with_vec({op.x, op.branch, norm.input, op.out}, {op.bias, norm.gain, norm.shift},
           [&]<class T, int N>(Vec<T, N>) {
             const auto kernel =
                 op.x.cols > block_size * N ? add_norm<T, N, true> : add_norm<T, N, always_wide<N>>;
             launcher.launch(kernel, group_per_row(launcher, op.x.rows, op.x.cols / N, forward_blocks), op);
           });
}

void run(const AddNormGradient& op, const Launcher& launcher) {
  const Normalization& norm = op.norm;
  with_vec({op.d_out, norm.input, op.d_branch, op.d_x}, {norm.gain}, [&]<class T, int N>(Vec<T, N>) {
    Grid grid = group_per_row(launcher, divide_up(op.d_out.rows, least_rows_per_group), op.d_out.cols / N,
                              backward_blocks);
    const Tensor partial_sums =
        launcher.workspace(grid.blocks.x, ParameterSums<N, true>::count * op.d_out.cols);
    grid.blocks.x = static_cast<unsigned>(partial_sums.rows);
    const auto kernel = op.d_out.cols > block_size * N ? add_norm_gradient<T, N, true>
                                                       : add_norm_gradient<T, N, always_wide<N>>;
    launcher.launch(kernel, grid, op, partial_sums);
    const Tensor none;
    add_partial_sums(
        partial_sums,
        {norm.gain ? op.d_gain : none, norm.gain ? op.d_shift : none, op.d_branch ? op.d_bias : none},
        launcher);
  });
}

}  // namespace heddle::gpu
