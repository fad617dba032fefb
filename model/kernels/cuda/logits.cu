/// Cross-entropy with its gradient, and top-k, over a chunk of logits with a block for each row.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

[[maybe_unused]] constexpr int resident_blocks = 3;

template <int N>
__device__ Floats<N> exp_of(const Floats<N>& v) {
  return generate<N>([&](int i) { return __expf(v[i]); });
}

__device__ LogitSummary* summaries_in(const Tensor& tensor) { return at<LogitSummary>(tensor, 0); }

/// Reads the logits once, and leaves them as they are.
template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    summarize_logits(const __grid_constant__ SummarizeLogits op) {
  GroupReduce block_reduce;
  for_own_rows(op.logits.rows, [&](int64_t row) {
    const T* const logits = at<T>(op.logits, row);
    const int32_t label = op.tokens[row].label;
    LogitSummary own{lowest, 0, 0, op.ids.contains(label) ? load<1>(logits + (label - op.ids.begin))[0] : 0};
    scan_row(logits, op.logits.cols, [&](int64_t, auto v) {
      const float most = fmaxf(own.max, max_of(v));
      own.sum_exp = own.sum_exp * __expf(own.max - most) + sum_of(exp_of(v - most));
      own.max = most;
      own.sum += sum_of(v);
    });
    const float most = block_reduce(own.max, Max());
    const Floats<2> sums = block_reduce(Floats<2>{own.sum_exp * __expf(own.max - most), own.sum}, Plus());
    if (threadIdx.x == 0) summaries_in(op.summaries)[row] = {most, sums[0], sums[1], own.label};
  });
}

template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    cross_entropy(const __grid_constant__ CrossEntropy op, const int64_t shares) {
  const SummarizeLogits& local = op.local;
  const float even_mass = op.even_mass();
  for_own_rows(local.logits.rows, [&](int64_t row) {
    const int32_t label = local.tokens[row].label;
    const LogitSummary whole =
        LogitSummary::merge(summaries_in(op.summaries) + row, shares, local.logits.rows);
    if (threadIdx.x == 0) {
      *at<float>(op.losses, row, 0) = label == no_token ? 0 : op.smoothed_loss(whole);
      *at<float>(op.losses, row, 1) = label == no_token ? 0 : whole.nll();
    }
    if (op.weight == 0) return;

    T* const logits = at<T>(local.logits, row);
    const float weight = label == no_token ? 0 : op.weight;
    const float scale = weight / whole.sum_exp;
    scan_row(logits, local.logits.cols, [&]<int N>(int64_t col, Floats<N> v) {
      const auto place = static_cast<int32_t>(label - local.ids.begin - col);
      const Floats<N> q =
          generate<N>([&](int i) { return i == place ? even_mass + (1 - op.smoothing) : even_mass; });
      store(exp_of(v - whole.max) * scale - q * weight, logits + col);
    });
  });
}

/// A logit and its column as one number, which is larger for the better candidate, and never 0.
using SortKey = uint64_t;

__device__ SortKey sort_key(float logit, int64_t col) {
  const uint32_t bits = __float_as_uint(fmaxf(logit, -INFINITY) + 0.0F);  // NaN as -∞, and -0 as 0
  return SortKey{bits >> 31 != 0 ? ~bits : bits | 0x80000000U} << 32 | ~static_cast<uint32_t>(col);
}

__device__ int64_t column_of(SortKey key) { return ~static_cast<uint32_t>(key); }

/// Each thread finds the best of its part of the row. When one is taken, the whole block looks through that
/// thread's part for the next, so the row is read only about once.
template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    top_logits(const __grid_constant__ TopLogits op) {
  constexpr int n = full_vec<T>;
  const Max better;
  GroupReduce block_reduce;
  for_own_rows(op.logits.rows, [&](int64_t row) {
    const T* const logits = at<T>(op.logits, row);
    SortKey own_best = 0;
    scan_row(logits, op.logits.cols, [&]<int N>(int64_t col, Floats<N> v) {
      for (int i = 0; i < N; ++i) own_best = better(own_best, sort_key(v[i], col + i));
    });
    for (int64_t rank = 0; rank < op.count; ++rank) {
      const SortKey taken = block_reduce(own_best, better);
      const int64_t column = column_of(taken);
      if (own_best == taken) {
        op.best[row * op.count + rank] = {load<1>(logits + column)[0],
                                          static_cast<int32_t>(op.ids.begin + column)};
      }

      SortKey next = 0;
      const int64_t first_vec = column / n % block_size + threadIdx.x / n * block_size;
      for (int64_t col = first_vec * n + threadIdx.x % n; col < op.logits.cols;
           col += block_size * block_size) {
        const SortKey key = sort_key(load<1>(logits + col)[0], col);
        if (key < taken) next = better(next, key);
      }
      next = block_reduce(next, better);
      if (own_best == taken) own_best = next;
    }
  });
}

Grid block_per_row(const Tensor& logits, const Launcher& launcher) {
  return {launcher.blocks(logits.rows), block_size};
}

}  // namespace

void run(const SummarizeLogits& op, const Launcher& launcher) {
  with_element(op.logits.type, [&]<class T>(T) {
    launcher.launch(summarize_logits<T>, block_per_row(op.logits, launcher), op);
  });
}

void run(const CrossEntropy& op, const Launcher& launcher) {
  const Tensor& logits = op.local.logits;
  if (logits.rows == 0) return;
  with_element(logits.type, [&]<class T>(T) {
    launcher.launch(cross_entropy<T>, block_per_row(logits, launcher), op, op.summaries.rows / logits.rows);
  });
}

void run(const TopLogits& op, const Launcher& launcher) {
  with_element(op.logits.type,
               [&]<class T>(T) { launcher.launch(top_logits<T>, block_per_row(op.logits, launcher), op); });
}

}  // namespace heddle::gpu
