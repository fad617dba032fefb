#include "trainer/backend/backend.hpp"

#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"

namespace heddle {

Backend open_backend(std::optional<DeviceKind> wanted, const Communicator& /*host*/) {
  if (wanted == DeviceKind::cuda) {
    throw InputError("--device cuda: this build of heddle has no CUDA back end");
  }
  return {DeviceKind::cpu, std::make_unique<CpuDevice>(), make_cpu_kernels(),
          [](Communicator ranks) { return std::make_unique<MpiGroup>(std::move(ranks)); }};
}

}  // namespace heddle
