#include "model/kernels/cpu/gemm_partition.hpp"

#include <limits>

namespace heddle {

namespace {

/// In multiplications. Rows of `a` are mostly tokens, which the same thread has just written.
int64_t cost(ProductShape part, bool is_a_term) {
  constexpr int64_t number_of_a = 8;
  constexpr int64_t number_of_b = 12;
  constexpr int64_t term = 48;
  return part.rows * part.cols * (part.depth + (is_a_term ? term : 0)) +
         part.depth * (number_of_a * part.rows + number_of_b * part.cols);
}

Range share(int64_t size, int64_t grain, int64_t parts, int64_t index) {
  const Range grains = split(divide_up(size, grain), parts, index);
  return {std::min(size, grains.begin * grain), std::min(size, grains.end * grain)};
}

}  // namespace

ProductShape shape_of(const Gemm& op) {
  return {op.out.rows, op.out.cols, op.transpose_a ? op.a.rows : op.a.cols};
}

Gemm slice(const Gemm& op, const ProductPart& part) {
  const auto block = [](const Tensor& matrix, bool transposed, Range rows, Range cols) {
    return matrix.slice_rows(transposed ? cols : rows).slice_cols(transposed ? rows : cols);
  };
  Gemm piece = op;
  piece.a = block(op.a, op.transpose_a, part.rows, part.depth);
  piece.b = block(op.b, op.transpose_b, part.depth, part.cols);
  piece.out = block(op.out, false, part.rows, part.cols);
  if (op.bias) piece.bias = op.bias.slice_rows(part.cols);
  return piece;
}

ProductParts::ProductParts(ProductShape whole, int threads, ProductShape grain)
    : whole_(whole), grain_(grain) {
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t terms = 1; terms <= std::min<int64_t>(threads, divide_up(whole.depth, grain.depth)); ++terms) {
    for (int64_t cols = 1; terms * cols <= threads; ++cols) {
      if (threads % (terms * cols) != 0) continue;
      const ProductShape grid{threads / (terms * cols), cols, terms};
      const int64_t work = cost(largest_in(grid), terms > 1);
      if (work >= least) continue;
      least = work;
      grid_ = grid;
    }
  }
}

ProductPart ProductParts::of(int thread) const {
  return {share(whole_.rows, grain_.rows, grid_.rows, thread / grid_.depth / grid_.cols),
          share(whole_.cols, grain_.cols, grid_.cols, thread / grid_.depth % grid_.cols),
          share(whole_.depth, grain_.depth, grid_.depth, thread % grid_.depth)};
}

ProductShape ProductParts::largest_in(ProductShape grid) const {
  const auto most = [](int64_t size, int64_t grain, int64_t parts) {
    return round_up(divide_up(size, parts), grain);
  };
  return {most(whole_.rows, grain_.rows, grid.rows), most(whole_.cols, grain_.cols, grid.cols),
          most(whole_.depth, grain_.depth, grid.depth)};
}

}  // namespace heddle
