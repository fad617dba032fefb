#include "model/kernels/cuda/cuda_kernels.hpp"

#include <bit>

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/products.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// The big model keeps 0.7 MiB of activations for a pair of tokens in fp32, so they take a third at most.
constexpr size_t memory_per_token = size_t{2} << 20;

/// The product that takes the logits' gradient back to the states has a long sum and a small result. This
/// many rows give every multiprocessor a large tile of that result, even in the base model.
constexpr int64_t logit_rows_per_multiprocessor = 64;

Preferences preferences_of(const cudaDeviceProp& gpu) {
  const auto fitting = static_cast<int64_t>(std::bit_floor(gpu.totalGlobalMem / memory_per_token));
  return {.precision = DType::bf16,
          .micro_batch_tokens = std::clamp<int64_t>(fitting, 1024, 32768),
          .logit_rows = logit_rows_per_multiprocessor * gpu.multiProcessorCount};
}

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(CudaDevice& device)
      : preferences_(preferences_of(device.properties())), launcher_(device), products_(device, launcher_) {}

  Preferences preferences() const override { return preferences_; }

  void run(const Product& op) override { products_.run(op); }
  void run(const Embed& op) override { gpu::run(op, launcher_); }
  void run(const EmbedGradient& op) override { gpu::run(op, launcher_); }
  void run(const AddNorm& op) override { gpu::run(op, launcher_); }
  void run(const AddNormGradient& op) override { gpu::run(op, launcher_); }
  void run(const Attention& op) override { run_attention(op, op); }
  void run(const AttentionGradient& op) override { run_attention(op, op.forward); }
  void run(const Gelu& op) override { gpu::run(op, launcher_); }
  void run(const ColumnSums& op) override { gpu::run(op, launcher_); }
  void run(const SummarizeLogits& op) override { gpu::run(op, launcher_); }
  void run(const CrossEntropy& op) override { gpu::run(op, launcher_); }
  void run(const TopLogits& op) override { gpu::run(op, launcher_); }
  void run(const SquaredNorm& op) override { gpu::run(op, launcher_); }
  void run(const Adam& op) override { gpu::run(op, launcher_); }

 private:
  template <class Call>
  void run_attention(const Call& op, const Attention& forward) {
    if (forward.pattern.spans.empty() || forward.heads.empty()) return;
    if (std::max(forward.d_k(), forward.d_v()) > gpu::largest_head) {
      throw InputError(
          "a GPU takes heads of up to {} features, but model.d-k is {} and model.d-v is {}; use smaller "
          "heads, or --device cpu",
          gpu::largest_head, forward.d_k(), forward.d_v());
    }
    if (!gpu::try_on_tensor_cores(op, launcher_)) gpu::run_plain(op, launcher_);
  }

  Preferences preferences_;
  gpu::Launcher launcher_;
  CudaProducts products_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels(CudaDevice& device) {
  return std::make_unique<CudaKernels>(device);
}

}  // namespace heddle
