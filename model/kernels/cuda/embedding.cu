/// Embedding, positions and dropout in one pass, and its backward.
///
/// A few ids own a thousand tokens of a batch, so the backward divides its work by tokens and not by rows of
/// the matrix: it cuts the sorted tokens into equal chunks. A row belongs to the chunk with its first token.
/// The chunks after that one leave their sums for it in the workspace, and a second kernel adds those in
/// order.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/dropout.cuh"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

constexpr int64_t shortest_chunk = 16;
constexpr int64_t no_row = -1;

template <class T, int N>
__global__ void __launch_bounds__(block_size) embed(const __grid_constant__ Embed op) {
  for_own_rows(op.out.rows, [&](int64_t row) {
    const Token token = op.tokens[row];
    for_own_vecs<N>(op.out.cols, [&](int64_t col) {
      Floats<N> v{};
      if (owns(op.ids, token)) {
        if (given(op.positions))
          v = load<N>(at<float>(op.positions, row_or_last(token.position, op.positions), col));
        if (token.id != no_token) v += load<N>(at<T>(op.matrix, token.id - op.ids.begin, col)) * op.scale;
        if (given(op.types)) v += load<N>(at<float>(op.types, row_or_last(token.type, op.types), col));
        v = drop(v, op.dropout, op.dropout.of(token), col);
      }
      store(v, at<T>(op.out, row, col));
    });
  });
}

/// The row of the token at one place of the order.
__device__ int64_t row_at(const EmbedGradient& op, int64_t place) {
  return 0 <= place && place < std::ssize(op.order) ? op.row_of(op.tokens[op.order[place]]) : no_row;
}

/// `partial_sums` has a row for each chunk of `length` tokens.
template <class T, int N>
__global__ void __launch_bounds__(block_size)
    sum_chunks(const __grid_constant__ EmbedGradient op, const Tensor partial_sums, const int64_t length) {
  struct Term {
    Vec<T, N> d_out;
    Token token;
  };
  for_own_rows(partial_sums.rows, [&](int64_t chunk) {
    const Range places = intersect(Range{chunk, chunk + 1}.scaled(length), {0, std::ssize(op.order)});
    const int64_t begun_earlier = row_at(op, places.begin - 1);
    for_own_vecs<N>(op.d_out.cols, [&](int64_t col) {
      int64_t row = no_row;
      Floats<N> sum{};
      const auto go_to = [&](int64_t next) {
        if (next == row) return;
        if (row != no_row) {
          row == begun_earlier ? store(sum, at<float>(partial_sums, chunk, col))
                               : add_to(at<float>(op.d_matrix, row, col), sum);
        }
        row = next;
        sum = {};
      };
      pipelined_loop<4>(
          places.begin, places.end, 1,
          [&](int64_t place) {
            const int32_t index = op.order[place];
            return Term{fetch<N>(at<T>(op.d_out, index, col)), op.tokens[index]};
          },
          [&](int64_t, const Term& term) {
            go_to(op.row_of(term.token));
            if (owns(op.ids, term.token)) {
              sum += drop(widen(term.d_out) * op.scale, op.dropout, op.dropout.of(term.token), col);
            }
          });
      go_to(no_row);
    });
  });
}

/// The first chunk that left a sum for a row adds those of all that did.
template <int N>
__global__ void __launch_bounds__(block_size)
    add_chunks(const __grid_constant__ EmbedGradient op, const Tensor partial_sums, const int64_t length) {
  for_own_rows(partial_sums.rows, [&](int64_t first) {
    const int64_t row = row_at(op, first * length);
    if (row == no_row || row_at(op, first * length - 1) != row ||
        row_at(op, (first - 1) * length - 1) == row) {
      return;
    }
    int64_t last = first;
    for (int64_t past = partial_sums.rows; past - last > 1;) {
      const int64_t middle = (last + past) / 2;
      row_at(op, middle * length) == row ? last = middle : past = middle;
    }
    for_own_vecs<N>(partial_sums.cols, [&](int64_t col) {
      Floats<N> sum{};
      pipelined_loop<4>(
          first, last + 1, 1, [&](int64_t chunk) { return load<N>(at<float>(partial_sums, chunk, col)); },
          [&](int64_t, const Floats<N>& part) { sum += part; });
      add_to(at<float>(op.d_matrix, row, col), sum);
    });
  });
}

}  // namespace

void run(const Embed& op, const Launcher& launcher) {
  with_vec({op.out, op.matrix, op.positions, op.types}, {}, [&]<class T, int N>(Vec<T, N>) {
    launcher.launch(embed<T, N>, group_per_row(launcher, op.out.rows, op.out.cols / N), op);
  });
}

void run(const EmbedGradient& op, const Launcher& launcher) {
  with_vec({op.d_out, op.d_matrix}, {}, [&]<class T, int N>(Vec<T, N>) {
    const Tensor partial_sums = launcher.workspace(divide_up(op.d_out.rows, shortest_chunk), op.d_out.cols);
    const int64_t length = divide_up(op.d_out.rows, partial_sums.rows);
    const Grid grid = group_per_row(launcher, partial_sums.rows, partial_sums.cols / N);
    launcher.launch(sum_chunks<T, N>, grid, op, partial_sums, length);
    launcher.launch(add_chunks<N>, grid, op, partial_sums, length);
  });
}

}  // namespace heddle::gpu
