#include <hwy/targets.h>

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "tests/model/kernels/rig.hpp"

namespace heddle {

/// Each instruction set that this CPU can run.
std::vector<Target> targets() {
  const int64_t supported = hwy::SupportedTargets();
  const auto target = [](const char* name, int64_t sets, int threads, Bf16Products products) {
    return Target{name, [=] {
                    start_threads(threads);
                    hwy::SetSupportedTargetsForTest(sets);
                    return Target::Opened{std::make_unique<CpuDevice>(), make_cpu_kernels(products)};
                  }};
  };
  std::vector<Target> all{target("baseline", HWY_EMU128 | HWY_SCALAR, 1, Bf16Products::fastest)};
  if ((supported & HWY_AVX2) != 0) all.push_back(target("avx2", HWY_AVX2, 3, Bf16Products::fastest));
  if ((supported & HWY_AVX3) != 0) all.push_back(target("avx512", HWY_AVX3, 1, Bf16Products::onednn));
  if ((supported & HWY_NEON) != 0) all.push_back(target("neon", HWY_NEON, 3, Bf16Products::fastest));
  return all;
}

}  // namespace heddle
