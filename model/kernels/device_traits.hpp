/// The precision and sizes that suit a device. They depend on the hardware alone, never on a timing.
#pragma once

#include <bit>

#include "parallel/core/tensor.hpp"

namespace heddle {

/// The rows of a matrix over the vocabulary are padded for the largest `logit_tile` of any device.
constexpr int64_t largest_logit_tile = 64;

/// On a GPU, attention may go to cuDNN if the spans have so many queries and keys on average.
constexpr int64_t long_span = 192;

struct DeviceTraits {
  DType precision;
  int64_t micro_batch_tokens;        ///< unless memory is short
  int64_t logit_rows;                ///< tokens whose logits exist at a time
  int64_t logit_tile = 1;            ///< the logits' GEMMs round the vocabulary up to a multiple of this
  int64_t inference_tokens = 2048;   ///< in a batch, unless the user says otherwise
  int64_t working_bytes = 0;         ///< that the kernels keep for their threads, or for cuDNN
  int64_t key_gradient_sums = 0;     ///< that they keep too, in fp32, each for a head of the longest sequence
  bool compiles_bf16_gemms = false;  ///< for each shape, which takes memory
};

/// It is separate from the CUDA kernels, since a plan needs it for GPUs that are not there.
inline DeviceTraits gpu_traits(int64_t bytes, int64_t multiprocessors) {
  // The big model keeps 0.7 MiB of activations for a pair of tokens in fp32, so they take a third at most.
  constexpr uint64_t bytes_per_token = 2 << 20;
  // The GEMM from the logits' gradient to the hidden states' has a large K and a small result. This many rows
  // give every multiprocessor a large tile of that result, even in the base model.
  constexpr int64_t logit_rows_per_multiprocessor = 64;
  const auto fitting = static_cast<int64_t>(std::bit_floor(bytes / bytes_per_token));
  const auto micro_batch_tokens = std::clamp<int64_t>(fitting, 1024, 32768);
  return {.precision = DType::bf16,
          .micro_batch_tokens = micro_batch_tokens,
          .logit_rows = logit_rows_per_multiprocessor * multiprocessors,
          .logit_tile = largest_logit_tile,
          .inference_tokens = std::max<int64_t>(2048, micro_batch_tokens / 2),
          .working_bytes = static_cast<int64_t>(std::bit_floor<uint64_t>(bytes / 32))};
}

}  // namespace heddle
