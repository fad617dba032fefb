#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {

/// Each instruction set that this CPU can run.
std::vector<Target> targets() {
  std::vector<Target> all;
  const auto add = [&](const char* name, InstructionSet instructions, int threads) {
    all.push_back({name, [=] {
                     start_threads(threads);
                     return Target::Opened{std::make_unique<CpuDevice>(), make_cpu_kernels(instructions)};
                   }});
  };
  using enum InstructionSet;
  const InstructionSet widest = widest_instructions();
  add("baseline", older, 2);
  if (widest >= avx2) add("avx2", avx2, 1);
  if (widest >= avx2) add("avx2_on_six_threads", avx2, 6);
  if (widest >= avx512) add("avx512", avx512, 3);
  if (widest >= avx512_bf16) add("avx512_native", avx512_bf16, 2);
  // Its GEMMs are oneDNN's, which take other instructions where there is no AMX.
  if (widest >= avx512_bf16) add("amx", amx, 1);
  return all;
}

}  // namespace heddle
