/// What the .cu files offer to host code: for each call, the function that queues its kernels.
#pragma once

#include "model/kernels/cuda/kernel_launcher.hpp"
#include "model/kernels/kernels.hpp"

namespace heddle::gpu {

void run(const Embed& op, const Launcher& launcher);
void run(const EmbedGradient& op, const Launcher& launcher);
void run(const AddNorm& op, const Launcher& launcher);
void run(const AddNormGradient& op, const Launcher& launcher);
void run(const Rotate& op, const Launcher& launcher);
void run(const Activate& op, const Launcher& launcher);
void run(const Multiply& op, const Launcher& launcher);
void run(const ApplyDropout& op, const Launcher& launcher);
void run(const ColumnSums& op, const Launcher& launcher);
void run(const SummarizeLogits& op, const Launcher& launcher);
void run(const CrossEntropy& op, const Launcher& launcher);
void run(const TopLogits& op, const Launcher& launcher);
void run(const Sample& op, const Launcher& launcher);
void run(const Convert& op, const Launcher& launcher);
void run(const Add& op, const Launcher& launcher);
void run(const GatherRows& op, const Launcher& launcher);
void run(const ScatterRows& op, const Launcher& launcher);
void run(const SquaredNorm& op, const Launcher& launcher);
void run(const Adam& op, const Launcher& launcher);
void run(const NesterovMomentum& op, const Launcher& launcher);
void run(const Normalize& op, const Launcher& launcher);
void run(const Sgd& op, const Launcher& launcher);
void run(const UpdateEma& op, const Launcher& launcher);

/// Only the bias and the ReLU, in place.
void run_epilogue(const Gemm& op, const Launcher& launcher);

/// These do nothing, and return false, unless the heads are bf16, aligned, and 32, 64 or 128 wide.
bool try_on_tensor_cores(const Attention& op, const Launcher& launcher);
bool try_on_tensor_cores(const AttentionGradient& op, const Launcher& launcher);

/// Whether each row starts where an access of 16 bytes may.
bool rows_are_aligned(std::initializer_list<Tensor> matrices);

/// Spans as cuDNN takes them: a row of `lengths` for the queries and one for the keys, and a row of `offsets`
/// for each matrix, with the element at which each span begins. The places beyond the spans, and the spans
/// that lack queries or keys, get lengths of 0. The rows that such spans do have are set to zero in each
/// matrix that is `written`.
struct RaggedLayout {
  struct Matrix {
    Tensor tensor;
    bool of_keys = false;
    bool written = false;
  };
  static constexpr int most_matrices = 9;

  std::span<const Span> spans;
  int64_t places;  ///< for spans
  int64_t pitch;   ///< from one row of `lengths` or `offsets` to the next, at least `places` + 1
  int32_t* lengths;
  int64_t* offsets;
  std::array<Matrix, most_matrices> matrices;
};

void run(const RaggedLayout& op, const Launcher& launcher);

constexpr int64_t largest_head = 512;

/// For any heads up to the largest.
void run_plain(const Attention& op, const Launcher& launcher);
void run_plain(const AttentionGradient& op, const Launcher& launcher);

/// The second stage of a sum. Each row of `partial_sums` holds a partial sum for every one of the fp32
/// vectors `totals`, side by side, and the rows are added to them in a fixed order. A total that is left out
/// is skipped.
void add_partial_sums(Tensor partial_sums, std::initializer_list<Tensor> totals, const Launcher& launcher);

}  // namespace heddle::gpu
