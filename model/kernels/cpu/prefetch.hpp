/// Prefetches a matrix a few lines at a time, while a loop that needs no memory keeps the core busy.
#pragma once

#include "parallel/core/tensor.hpp"

namespace heddle {

class Prefetcher {
 public:
  explicit Prefetcher(const Tensor& matrix)
      : row_(matrix.data),
        stride_(matrix.stride * size_of(matrix.type)),
        width_(matrix.cols * size_of(matrix.type)),
        rows_left_(width_ > 0 ? matrix.rows : 0) {}

  void fetch() {
    if (rows_left_ <= 0) return;
    __builtin_prefetch(row_ + offset_, 0, 2);
    __builtin_prefetch(row_ + offset_ + line, 0, 2);
    offset_ += 2 * line;
    if (offset_ < width_) return;
    offset_ = 0;
    row_ += stride_;
    --rows_left_;
  }

  void fetch_all() {
    while (rows_left_ > 0) fetch();
  }

 private:
  static constexpr int64_t line = 64;

  const std::byte* row_;
  int64_t stride_;
  int64_t width_;
  int64_t rows_left_;
  int64_t offset_ = 0;
};

/// For loops that do too little with each row for the CPU to look far enough ahead. Those left out are
/// skipped.
inline void prefetch_rows(std::initializer_list<const Tensor*> matrices, Range rows) {
  for (const Tensor* matrix : matrices) {
    if (*matrix) Prefetcher(matrix->slice_rows(intersect(rows, {0, matrix->rows}))).fetch_all();
  }
}

}  // namespace heddle
