#include "trainer/self_test/self_test.hpp"

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "model/kernels/relative_error.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "trainer/self_test/compared_kernels.hpp"
#include "trainer/self_test/trials.hpp"

namespace heddle {

std::optional<std::string> find_fault(Device& device, Kernels& kernels, SelfTest test) try {
  constexpr int steps = 3;
  CpuDevice cpu;
  const std::unique_ptr<Kernels> cpu_kernels = make_cpu_kernels();
  for (const Trial& trial : trials(test.long_sequences)) {
    KernelRecord record;
    RecordingKernels recording(cpu, *cpu_kernels, kernels.traits(), record);
    run_trial(trial, cpu, recording, test.precision, 1);
    ComparingKernels comparing(device, kernels, test.precision, std::move(record));
    run_trial(trial, device, comparing, test.precision, 1);

    const double error = relative_error(run_trial(trial, device, kernels, test.precision, steps),
                                        run_trial(trial, cpu, *cpu_kernels, test.precision, steps));
    if (!(error <= tolerance_of(test.precision)))
      throw WrongResult("the losses of {} steps differ from the CPU's by {:.2g} of their size", steps, error);
  }
  return std::nullopt;
} catch (const WrongResult& error) {
  return fmt::format("{} computes wrongly: in {}, {}", device.name(),
                     test.precision == DType::fp32 ? "fp32" : "bf16", error.what());
}

}  // namespace heddle
