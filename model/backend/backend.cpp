#include "model/backend/backend.hpp"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "model/backend/device_choice.hpp"
#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/mpi_group.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, ordinal, id, near)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpus, usable, why_unusable)

namespace {

/// Slurm lists a job's GPUs in the first two; other schedulers, and users, in the last.
std::string gpu_allocation() {
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"}) {
    const char* setting = std::getenv(name);
    const std::string_view list = setting != nullptr ? setting : "";
    const bool names_one =
        list.find_first_of("0123456789") == 0 || list.starts_with("GPU-") || list.starts_with("MIG-");
    if (names_one) return fmt::format("{}={}", name, list);
  }
  return "";
}

std::vector<RankDevices> gather_devices(std::optional<DeviceKind> wanted, const Communicator& everyone) {
  using Json = nlohmann::json;
  // A rank that is to use its CPU does not start the CUDA driver.
  const bool looks = wanted != DeviceKind::cpu;
  const Gpus gpus = looks ? find_gpus() : Gpus();
  const Json own = Json::array({wanted ? Json(*wanted) : Json(), gpus, looks ? gpu_allocation() : "",
                                !looks || (gpus.shown == 0 && !has_nvidia_gpu())});
  std::vector<RankDevices> ranks;
  for (const std::string& text : everyone.all_gather(own.dump())) {
    const Json rank = Json::parse(text);
    ranks.push_back({rank[0].is_null() ? std::nullopt : std::optional(rank[0].get<DeviceKind>()),
                     rank[1].get<Gpus>(), rank[2].get<std::string>(), rank[3].get<bool>()});
  }
  return ranks;
}

}  // namespace

Backend open_backend(std::optional<DeviceKind> wanted, const World& world) {
  const Communicator& everyone = world.everyone();
  const DeviceChoice choice = choose_devices(gather_devices(wanted, everyone));
  if (everyone.rank() == 0 && !choice.message.empty()) note("{}", choice.message);
  if (!choice.ordinals.empty()) {
    return open_gpu(choice.ordinals[everyone.rank()], choice.ranks_per_gpu, world);
  }
  CpuDevice::forget_peak();
  return {DeviceKind::cpu, std::make_unique<CpuDevice>(), make_cpu_kernels(),
          [](Communicator ranks) { return std::make_unique<MpiGroup>(std::move(ranks)); }};
}

}  // namespace heddle
