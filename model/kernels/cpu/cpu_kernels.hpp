/// The kernels for the host: vector code that is compiled once for each instruction set.
#pragma once

#include <memory>

#include "model/kernels/cpu/onednn_gemm.hpp"

namespace heddle {

/// The CPU must have the instructions. The kernels use the threads of parallel/core/threads.hpp.
std::unique_ptr<Kernels> make_cpu_kernels(InstructionSet instructions = widest_instructions());

}  // namespace heddle
