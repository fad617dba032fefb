/// How threads share a matrix product.
#pragma once

#include "model/kernels/kernels.hpp"

namespace heddle {

/// Of the result, and of the sums.
struct ProductShape {
  int64_t rows;
  int64_t cols;
  int64_t depth;
};

struct ProductPart {
  Range rows;
  Range cols;
  Range depth;
};

ProductShape shape_of(const Gemm& op);
Gemm slice(const Gemm& op, const ProductPart& part);

/// A grid of parts, one for each thread, in which the busiest has the least to compute and to fetch.
class ProductParts {
 public:
  /// Parts begin at multiples of `grain`.
  ProductParts(ProductShape whole, int threads, ProductShape grain);

  /// So many threads in a row each compute a term of the same results.
  int terms() const { return static_cast<int>(grid_.depth); }

  /// It may have no rows or no columns, but has some depth.
  ProductPart of(int thread) const;
  ProductShape largest() const { return largest_in(grid_); }

 private:
  ProductShape largest_in(ProductShape grid) const;

  ProductShape whole_;
  ProductShape grain_;
  ProductShape grid_{};
};

}  // namespace heddle
