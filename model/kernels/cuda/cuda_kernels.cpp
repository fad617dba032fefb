#include "model/kernels/cuda/cuda_kernels.hpp"

#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/cublaslt_gemm.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(CudaDevice& device)
      : traits_(gpu_traits(device.capacity(), device.properties().multiProcessorCount)),
        launcher_(device),
        gemm_(device, launcher_) {}

  DeviceTraits traits() const override { return traits_; }

  void run(const Gemm& op) override { gemm_.run(op); }
  void run(const BatchedGemm& op) override { gemm_.run(op); }
  void run(const Embed& op) override { gpu::run(op, launcher_); }
  void run(const EmbedGradient& op) override { gpu::run(op, launcher_); }
  void run(const AddNorm& op) override { gpu::run(op, launcher_); }
  void run(const AddNormGradient& op) override { gpu::run(op, launcher_); }
  void run(const Attention& op) override { run_attention(op, op); }
  void run(const AttentionGradient& op) override { run_attention(op, op.forward); }
  void run(const Rotate& op) override { gpu::run(op, launcher_); }
  void run(const Activate& op) override { gpu::run(op, launcher_); }
  void run(const Multiply& op) override { gpu::run(op, launcher_); }
  void run(const ApplyDropout& op) override { gpu::run(op, launcher_); }
  void run(const ColumnSums& op) override { gpu::run(op, launcher_); }
  void run(const SummarizeLogits& op) override { gpu::run(op, launcher_); }
  void run(const CrossEntropy& op) override { gpu::run(op, launcher_); }
  void run(const TopLogits& op) override { gpu::run(op, launcher_); }
  void run(const Convert& op) override { gpu::run(op, launcher_); }
  void run(const ScatterRows& op) override { gpu::run(op, launcher_); }
  void run(const SquaredNorm& op) override { gpu::run(op, launcher_); }
  void run(const Adam& op) override { gpu::run(op, launcher_); }
  void run(const NesterovMomentum& op) override { gpu::run(op, launcher_); }
  void run(const Normalize& op) override { gpu::run(op, launcher_); }
  void run(const Sgd& op) override { gpu::run(op, launcher_); }
  void run(const UpdateEma& op) override { gpu::run(op, launcher_); }

 private:
  template <class Call>
  void run_attention(const Call& op, const Attention& forward) {
    if (forward.mask.spans.empty() || forward.heads.empty()) return;
    if (std::max(forward.d_k(), forward.d_v()) > gpu::largest_head) {
      throw InputError(
          "a GPU takes heads of up to {} features, but model.d-k is {} and model.d-v is {}; use smaller "
          "heads, or --device cpu",
          gpu::largest_head, forward.d_k(), forward.d_v());
    }
    if (!gpu::try_on_tensor_cores(op, launcher_)) gpu::run_plain(op, launcher_);
  }

  DeviceTraits traits_;
  gpu::Launcher launcher_;
  CublasLtGemm gemm_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels(CudaDevice& device) {
  return std::make_unique<CudaKernels>(device);
}

}  // namespace heddle
