/// GEMMs by oneDNN, and what it knows of the CPU.
#pragma once

#include <memory>

#include "model/kernels/kernels.hpp"

namespace heddle {

/// On x86-64. Each includes those before it.
enum class InstructionSet { older, avx2, avx512, avx512_bf16, amx };

/// The widest that the CPU has and ONEDNN_MAX_CPU_ISA allows. On other architectures, `older`.
InstructionSet widest_instructions();

/// Keeps a primitive for each shape that it has seen, since making one takes as long as a small GEMM.
class OnednnGemm {
 public:
  OnednnGemm();
  ~OnednnGemm();

  void run(const Gemm& gemm);

 private:
  struct Cache;
  std::unique_ptr<Cache> cache_;
};

}  // namespace heddle
