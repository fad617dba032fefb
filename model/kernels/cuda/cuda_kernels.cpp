#include "model/kernels/cuda/cuda_kernels.hpp"

#include "model/kernels/cuda/attention_choice.hpp"
#include "model/kernels/cuda/calls.hpp"
#include "model/kernels/cuda/cublaslt_gemm.hpp"

namespace heddle {

namespace {

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(CudaDevice& device)
      : traits_(gpu_traits(device.capacity(), device.properties().multiProcessorCount)),
        launcher_(device),
        gemm_(device, launcher_),
        attention_(device, launcher_, traits_.working_bytes,
                   [&] { return open_cudnn_attention(device, launcher_, traits_.working_bytes); }) {}

  DeviceTraits traits() const override { return traits_; }

  void run(const KernelCall& call) override {
    std::visit([this](const auto& op) { launch(op); }, call);
  }

 private:
  void launch(const Gemm& op) { gemm_.run(op); }
  void launch(const BatchedGemm& op) { gemm_.run(op); }
  void launch(const Attention& op) { attention_.run(op); }
  void launch(const AttentionGradient& op) { attention_.run(op); }

  template <class Call>
  void launch(const Call& op) {
    if constexpr (is_recurrent_call<Call>) {
      throw Error("GPUs have no kernel {}", Call::name);
    } else {
      gpu::run(op, launcher_);
    }
  }

  DeviceTraits traits_;
  gpu::Launcher launcher_;
  CublasLtGemm gemm_;
  AttentionChoice attention_;
};

}  // namespace

std::unique_ptr<Kernels> make_cuda_kernels(CudaDevice& device) {
  return std::make_unique<CudaKernels>(device);
}

}  // namespace heddle
