/// How a GEMM is partitioned among threads.
#pragma once

#include "model/kernels/kernels.hpp"

namespace heddle {

/// M, N and K: the result's size, and the length of its sums.
struct GemmShape {
  int64_t rows;
  int64_t cols;
  int64_t depth;
};

struct GemmPart {
  Range rows;
  Range cols;
  Range depth;
};

GemmShape shape_of(const Gemm& op);
Gemm slice(const Gemm& op, const GemmPart& part);

/// A grid of parts, one for each thread, in which the busiest has the least to compute and to fetch.
class GemmPartition {
 public:
  /// Parts begin at multiples of `grain`.
  GemmPartition(GemmShape whole, int threads, GemmShape grain);

  /// Split-K: so many neighbouring threads each compute a partial sum of the same results.
  int k_splits() const { return static_cast<int>(grid_.depth); }

  /// It may have no rows or no columns, but has some depth.
  GemmPart of(int thread) const;
  GemmShape largest() const { return largest_in(grid_); }

  /// A long part is cut into a large task and small ones, which a thread that is ahead can steal. That
  /// changes no sum.
  int tasks() const;
  /// Counting from the corner of the `part`. It may have no rows or no columns.
  GemmPart task_of(GemmShape part, int task) const;

 private:
  GemmShape largest_in(GemmShape grid) const;

  GemmShape whole_;
  GemmShape grain_;
  GemmShape grid_{};
};

}  // namespace heddle
