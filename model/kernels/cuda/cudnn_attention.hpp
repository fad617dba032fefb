/// cuDNN's fused attention. A program links one definition of this: that in cudnn/, or that in no_cudnn/.
#pragma once

#include <bit>
#include <memory>

#include "model/kernels/cuda/kernel_launcher.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

/// The `softmax_stats` that one implementation's forward leaves serve only its own backward.
class FusedAttention {
 public:
  virtual ~FusedAttention() = default;

  virtual void run(const Attention& op) = 0;
  virtual void run(const AttentionGradient& op) = 0;
};

/// cuDNN cannot be loaded, or has no kernel for a call.
class CudnnError : public Error {
 public:
  using Error::Error;
};

/// cuDNN takes about a second to compile its kernels for each shape, so sizes are rounded up to a few values.
struct CudnnShape {
  explicit CudnnShape(const Attention& op)
      : queries(rounded(op.mask.most_queries, 128)),
        keys(rounded(op.mask.most_keys, 128)),
        d_k(op.d_k()),
        group(op.group) {}

  /// To 2ⁿ or 1.5 · 2ⁿ, and to a multiple of `step`.
  static int64_t rounded(int64_t size, int64_t step) {
    return round_up(size, std::max(step, static_cast<int64_t>(std::bit_floor<uint64_t>(size) / 2)));
  }

  /// A bound on the workspace for one span and the heads that share a key head. Most of it is the scores'
  /// gradient in bf16, which the deterministic backward writes out.
  int64_t bytes_for_key_head() const {
    return group * (2 * queries * keys + 4 * (d_k + 8) * (queries + 2 * keys));
  }

  int64_t queries;  ///< in the longest span
  int64_t keys;
  int64_t d_k;
  int64_t group;
};

/// For the calls that `suits_cudnn` accepts. Its workspace grows as they need, to about `workspace_bytes`.
/// Null if the build has no cuDNN, or cuDNN has no deterministic backward for packed batches on this GPU.
std::unique_ptr<FusedAttention> open_cudnn_attention(CudaDevice& device, const gpu::Launcher& launcher,
                                                     int64_t workspace_bytes);

}  // namespace heddle
