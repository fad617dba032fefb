#include "model/kernels/cpu/gemm_partition.hpp"

#include <array>
#include <limits>

namespace heddle {

namespace {

/// Where the tasks of a part begin and end.
constexpr std::array<int64_t, 4> sixteenths{0, 13, 15, 16};

/// In multiplications. Rows of `a` are mostly tokens, which the same thread has just written.
int64_t cost(GemmShape part, bool splits_k) {
  constexpr int64_t number_of_a = 8;
  constexpr int64_t number_of_b = 12;
  constexpr int64_t term = 48;
  return part.rows * part.cols * (part.depth + (splits_k ? term : 0)) +
         part.depth * (number_of_a * part.rows + number_of_b * part.cols);
}

Range share(int64_t size, int64_t grain, int64_t parts, int64_t index) {
  const Range grains = split(divide_up(size, grain), parts, index);
  return {std::min(size, grains.begin * grain), std::min(size, grains.end * grain)};
}

}  // namespace

GemmShape shape_of(const Gemm& op) {
  return {op.out.rows, op.out.cols, op.transpose_a ? op.a.rows : op.a.cols};
}

Gemm slice(const Gemm& op, const GemmPart& part) {
  const auto block = [](const Tensor& matrix, bool transposed, Range rows, Range cols) {
    return matrix.slice_rows(transposed ? cols : rows).slice_cols(transposed ? rows : cols);
  };
  Gemm sliced = op;
  sliced.a = block(op.a, op.transpose_a, part.rows, part.depth);
  sliced.b = block(op.b, op.transpose_b, part.depth, part.cols);
  sliced.out = block(op.out, false, part.rows, part.cols);
  if (op.bias) sliced.bias = op.bias.slice_rows(part.cols);
  return sliced;
}

GemmPartition::GemmPartition(GemmShape whole, int threads, GemmShape grain) : whole_(whole), grain_(grain) {
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t k_splits = 1; k_splits <= std::min<int64_t>(threads, divide_up(whole.depth, grain.depth));
       ++k_splits) {
    for (int64_t cols = 1; k_splits * cols <= threads; ++cols) {
      if (threads % (k_splits * cols) != 0) continue;
      const GemmShape grid{threads / (k_splits * cols), cols, k_splits};
      const int64_t work = cost(largest_in(grid), k_splits > 1);
      if (work >= least) continue;
      least = work;
      grid_ = grid;
    }
  }
}

GemmPart GemmPartition::of(int thread) const {
  return {share(whole_.rows, grain_.rows, grid_.rows, thread / grid_.depth / grid_.cols),
          share(whole_.cols, grain_.cols, grid_.cols, thread / grid_.depth % grid_.cols),
          share(whole_.depth, grain_.depth, grid_.depth, thread % grid_.depth)};
}

/// Each task packs the other operand again.
int GemmPartition::tasks() const {
  constexpr int64_t shortest = 768;
  const bool alone = grid_.rows * grid_.cols * grid_.depth == 1;
  return alone || std::max(largest().rows, largest().cols) < shortest ? 1 : sixteenths.size() - 1;
}

GemmPart GemmPartition::task_of(GemmShape part, int task) const {
  GemmPart result{{0, part.rows}, {0, part.cols}, {0, part.depth}};
  if (tasks() == 1) return result;
  const bool by_rows = part.rows >= part.cols;
  Range& side = by_rows ? result.rows : result.cols;
  const int64_t grain = by_rows ? 3 * grain_.rows : grain_.cols;
  const auto edge = [&](int i) {
    return std::min(side.end, round_up(side.end * sixteenths.at(i) / 16, grain));
  };
  side = {edge(task), edge(task + 1)};
  return result;
}

GemmShape GemmPartition::largest_in(GemmShape grid) const {
  const auto most = [](int64_t size, int64_t grain, int64_t parts) {
    return round_up(divide_up(size, parts), grain);
  };
  return {most(whole_.rows, grain_.rows, grid.rows), most(whole_.cols, grain_.cols, grid.cols),
          most(whole_.depth, grain_.depth, grid.depth)};
}

}  // namespace heddle
