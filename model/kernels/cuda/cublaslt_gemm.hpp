/// GEMMs by cuBLASLt.
#pragma once

#include <memory>

#include "model/kernels/cuda/kernel_launcher.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/devices/cuda/cuda_device.hpp"

namespace heddle {

/// Keeps a plan for each shape that it has seen. A plan is cuBLASLt's first suggestion and never chosen by
/// timing, so the same GEMM always gives the same bits.
class CublasLtGemm {
 public:
  CublasLtGemm(CudaDevice& device, const gpu::Launcher& launcher);
  ~CublasLtGemm();

  /// For a bf16 result the bias is rounded to bf16 before it is added. Where cuBLASLt has no kernel with the
  /// bias or the ReLU, one of ours follows it.
  void run(const Gemm& gemm);
  void run(const BatchedGemm& batch);

 private:
  struct Library;
  std::unique_ptr<Library> library_;
};

}  // namespace heddle
