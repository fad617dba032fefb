/// Cross-entropy with its gradient, and top-k, over a chunk of logits with a block for each row.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"
#include "model/kernels/cuda/shared_memory.cuh"

namespace heddle::gpu {

namespace {

[[maybe_unused]] constexpr int resident_blocks = 3;

template <int N>
__device__ Floats<N> exp_of(const Floats<N>& v) {
  return generate<N>([&](int i) { return __expf(v[i]); });
}

/// The other copy's row need not be aligned as the one that is scanned.
template <int N, class T>
__device__ Floats<N> load_anywhere(const T* from) {
  return aligned(from) ? load<N>(from) : generate<N>([&](int i) { return load<1>(from + i)[0]; });
}

template <int N, class T>
__device__ void store_anywhere(const Floats<N>& v, T* to) {
  if (aligned(to)) return store(v, to);
  for (int i = 0; i < N; ++i) store(Floats<1>{v[i]}, to + i);
}

/// The smoothed label, at so many columns from `col` on.
template <int N>
__device__ Floats<N> smoothed_label(const CrossEntropy& op, int32_t label, int64_t col) {
  const auto place = static_cast<int32_t>(label - op.local.ids.begin - col);
  const float even_mass = op.even_mass();
  return generate<N>([&](int i) { return i == place ? even_mass + (1 - op.smoothing) : even_mass; });
}

/// Of a row, or of a copy of it in shared memory. The whole block calls it, and gets the result.
template <bool two_copies, class T>
__device__ LogitSummary summarize_row(const SummarizeLogits& op, int64_t row, const T* logits,
                                      GroupReduce& block_reduce) {
  const int32_t label = op.tokens[row].label;
  LogitSummary own{lowest, 0, 0, op.ids.contains(label) ? load<1>(logits + (label - op.ids.begin))[0] : 0};
  scan_row(logits, op.logits.cols, [&]<int N>(int64_t col, Floats<N> v) {
    const float most = fmaxf(own.max, max_of(v));
    const float shrink = __expf(own.max - most);
    const Floats<N> powers = exp_of(v - most);
    own.sum_exp = own.sum_exp * shrink + sum_of(powers);
    if constexpr (two_copies) {
      const Floats<N> other = load_anywhere<N>(at<T>(op.logits, row ^ 1, col));
      own.difference = own.difference * shrink + sum_of(powers * (v - other));
    }
    own.max = most;
    own.sum += sum_of(v);
  });
  const float most = block_reduce(own.max, Max());
  const float shrink = __expf(own.max - most);
  const Floats<2> sums = block_reduce(Floats<2>{own.sum_exp * shrink, own.sum}, Plus());
  return {most, sums[0], sums[1], own.label, two_copies ? block_reduce(own.difference * shrink, Plus()) : 0};
}

/// Writes a row's losses and gradient, from its logits or a copy of them.
template <class T>
__device__ void finish_row(const CrossEntropy& op, int64_t row, const T* logits, const LogitSummary& whole) {
  const int32_t label = op.local.tokens[row].label;
  if (threadIdx.x == 0) {
    *at<float>(op.losses, row, 0) = label == no_token ? 0 : op.smoothed_loss(whole);
    *at<float>(op.losses, row, 1) = label == no_token ? 0 : whole.nll();
  }
  if (op.weight == 0) return;

  T* const gradient = at<T>(op.local.logits, row);
  const float weight = label == no_token ? 0 : op.weight;
  const float scale = weight / whole.sum_exp;
  const float even_mass = op.even_mass() * weight;
  const float label_mass = (1 - op.smoothing) * weight;
  const auto label_col = static_cast<int32_t>(label - op.local.ids.begin);
  scan_row(logits, op.local.logits.cols, [&]<int N>(int64_t col, Floats<N> v) {
    v = exp_of(v - whole.max) * scale - even_mass;
    if (const auto place = static_cast<unsigned>(label_col - col); place < N)
      v = generate<N>([&](unsigned i) { return i == place ? v[i] - label_mass : v[i]; });
    store(v, gradient + col);
  });
}

/// Reads the logits once, and leaves them as they are.
template <class T, bool two_copies>
__global__ void __launch_bounds__(block_size, resident_blocks)
    summarize_logits(const __grid_constant__ SummarizeLogits op) {
  GroupReduce block_reduce;
  for_own_rows(op.logits.rows, [&](int64_t row) {
    const LogitSummary summary = summarize_row<two_copies>(op, row, at<T>(op.logits, row), block_reduce);
    if (threadIdx.x == 0) at<LogitSummary>(op.summaries, 0)[row] = summary;
  });
}

template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    cross_entropy(const __grid_constant__ CrossEntropy op) {
  for_own_rows(op.local.logits.rows,
               [&](int64_t row) { finish_row(op, row, at<T>(op.local.logits, row), op.summary_of(row)); });
}

/// The two kernels above in one, for aligned rows that fit in shared memory.
template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    fused_cross_entropy(const __grid_constant__ CrossEntropy op) {
  constexpr int n = full_vec<T>;
  const Tensor& logits = op.local.logits;
  const int64_t vectorized = logits.cols - logits.cols % n;
  T* const copy = reinterpret_cast<T*>(dynamic_shared);
  GroupReduce block_reduce;
  for_own_rows(logits.rows, [&](int64_t row) {
    const T* const from = at<T>(logits, row);
    for_own_vecs<n>(vectorized,
                    [&](int64_t col) { __pipeline_memcpy_async(copy + col, from + col, access_bytes); });
    if (const int64_t col = vectorized + threadIdx.x; col < logits.cols)
      put(fetch<1>(from + col), copy + col);
    finish_copies();
    finish_row(op, row, copy, summarize_row<false>(op.local, row, copy, block_reduce));
    __syncthreads();
  });
}

/// A block takes both copies of a token, since each one's gradient needs the other's logits.
template <class T>
__global__ void __launch_bounds__(block_size, resident_blocks)
    r_drop_cross_entropy(const __grid_constant__ CrossEntropy op) {
  const SummarizeLogits& local = op.local;
  for_own_rows(local.logits.rows / 2, [&](int64_t token) {
    const int64_t row = 2 * token;
    const int32_t label = local.tokens[row].label;
    const LogitSummary first = op.summary_of(row);
    const LogitSummary second = op.summary_of(row + 1);
    if (threadIdx.x == 0) {
      *at<float>(op.losses, row, 0) = label == no_token ? 0 : op.r_drop_loss(first, second);
      *at<float>(op.losses, row, 1) = label == no_token ? 0 : first.nll();
      *at<float>(op.losses, row + 1, 0) = label == no_token ? 0 : op.r_drop_loss(second, first);
      *at<float>(op.losses, row + 1, 1) = label == no_token ? 0 : second.nll();
    }
    if (op.weight == 0) return;

    const float weight = label == no_token ? 0 : op.weight;
    const float h = op.r_drop / 2;
    const Floats<2> log_sum_exp{first.log_sum_exp(), second.log_sum_exp()};
    const Floats<2> centre{first.mean_difference() - 1, second.mean_difference() - 1};
    scan_row(at<T>(local.logits, row), local.logits.cols, [&]<int N>(int64_t col, Floats<N> a) {
      T* const other = at<T>(local.logits, row + 1, col);
      const Floats<N> b = load_anywhere<N>(other);
      const Floats<N> p_a = exp_of(a - log_sum_exp[0]);
      const Floats<N> p_b = exp_of(b - log_sum_exp[1]);
      const Floats<N> q = smoothed_label<N>(op, label, col);
      store((p_a - q + (p_a * (a - b - centre[0]) - p_b) * h) * weight, at<T>(local.logits, row, col));
      store_anywhere((p_b - q + (p_b * (b - a - centre[1]) - p_a) * h) * weight, other);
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
    launcher.launch(op.two_copies ? summarize_logits<T, true> : summarize_logits<T, false>,
                    block_per_row(op.logits, launcher), op);
  });
}

void run(const CrossEntropy& op, const Launcher& launcher) {
  const Tensor& logits = op.local.logits;
  if (logits.rows == 0) return;
  with_element(logits.type, [&]<class T>(T) {
    if (!op.summaries) {
      constexpr size_t for_reductions = 256;
      const size_t row_bytes = logits.cols * sizeof(T);
      if (op.local.two_copies || !aligned({logits}) || row_bytes + for_reductions > most_shared_bytes) {
        run(op.local, launcher);
        return run(op.summarized(), launcher);
      }
      return launcher.launch(fused_cross_entropy<T>, {launcher.blocks(logits.rows), block_size, row_bytes},
                             op);
    }
    if (!op.local.two_copies) return launcher.launch(cross_entropy<T>, block_per_row(logits, launcher), op);
    launcher.launch(r_drop_cross_entropy<T>, {launcher.blocks(logits.rows / 2), block_size}, op);
  });
}

void run(const TopLogits& op, const Launcher& launcher) {
  with_element(op.logits.type,
               [&]<class T>(T) { launcher.launch(top_logits<T>, block_per_row(op.logits, launcher), op); });
}

}  // namespace heddle::gpu
