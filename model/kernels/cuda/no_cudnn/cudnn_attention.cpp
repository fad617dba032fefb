#include "model/kernels/cuda/cudnn_attention.hpp"

namespace heddle {

std::unique_ptr<FusedAttention> open_cudnn_attention(CudaDevice& /*device*/,
                                                     const gpu::Launcher& /*launcher*/,
                                                     int64_t /*workspace_bytes*/) {
  return nullptr;
}

}  // namespace heddle
