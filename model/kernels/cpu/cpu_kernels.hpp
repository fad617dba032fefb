/// The kernels for the host: oneDNN's products, and our own vector code for the rest.
#pragma once

#include <memory>

#include "model/kernels/kernels.hpp"

namespace heddle {

/// How products of bf16 matrices are computed.
enum class Bf16Products {
  fastest,  ///< by oneDNN where the CPU has instructions for them, else as fp32 products of widened copies
  onednn,   ///< by oneDNN even where it must emulate them, which takes AVX-512
};

/// Compiled for the widest vectors that this CPU has. They use the threads of parallel/core/threads.hpp.
std::unique_ptr<Kernels> make_cpu_kernels(Bf16Products bf16 = Bf16Products::fastest);

}  // namespace heddle
