/// Describes a batch's spans to cuDNN, with a block for each.

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/row_groups.cuh"

namespace heddle::gpu {

namespace {

__global__ void __launch_bounds__(block_size) lay_out_ragged(const __grid_constant__ RaggedLayout op) {
  const int64_t place = blockIdx.x;
  const Span span = place < std::ssize(op.spans) ? op.spans[place] : Span{};
  const bool empty = span.queries == 0 || span.keys == 0;
  if (threadIdx.x == 0) {
    op.lengths[place] = empty ? 0 : span.queries;
    op.lengths[op.pitch + place] = empty ? 0 : span.keys;
  }
#pragma unroll 1
  for (int i = 0; i < RaggedLayout::most_matrices; ++i) {
    const auto& [matrix, of_keys, written] = op.matrices[i];
    const int64_t first = of_keys ? span.first_key : span.first_query;
    if (threadIdx.x == 0) op.offsets[i * op.pitch + place] = (empty ? matrix.rows : first) * matrix.stride;
    if (!empty || !written) continue;
    constexpr int n = full_vec<BFloat16>;
    for (int row = 0; row < (of_keys ? span.keys : span.queries); ++row) {
      BFloat16* const unwritten = at<BFloat16>(matrix, first + row);
      for_own_vecs<n>(matrix.cols, [&](int64_t col) { store(Floats<n>{}, unwritten + col); });
    }
  }
}

}  // namespace

bool rows_are_aligned(std::initializer_list<Tensor> matrices) { return aligned(matrices); }

void run(const RaggedLayout& op, const Launcher& launcher) {
  launcher.launch(lay_out_ragged, {static_cast<unsigned>(op.places + 1), block_size}, op);
}

}  // namespace heddle::gpu
