#include "model/backend/gpus.hpp"

#include <cstdlib>

#include "model/kernels/cuda/cuda_kernels.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/groups/cuda/nccl_group.hpp"
#include "parallel/groups/cuda/staged_group.hpp"
#include "parallel/groups/single_rank_group.hpp"
#include "parallel/mesh/cpu_affinity.hpp"

namespace heddle {

namespace {

/// The first with bf16 tensor cores.
constexpr int least_compute_capability = 8;

std::string explain(cudaError_t status) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) return "no NVIDIA driver is installed";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver serves CUDA up to {}.{}, and this build needs {}", driver / 1000,
                       driver % 1000 / 10, CUDART_VERSION / 1000);
  }
  if (status == cudaErrorNoDevice || status == cudaSuccess) return "the NVIDIA driver shows no GPU";
  return fmt::format("CUDA does not start: {}", cudaGetErrorString(status));
}

/// To NCCL, ranks that differ in NCCL_HOSTID are on different hosts, and so cannot have the same GPU.
std::string identify(const cudaDeviceProp& properties) {
  const char* host = std::getenv("NCCL_HOSTID");
  std::string id = host != nullptr ? host : "";
  for (const char byte : properties.uuid.bytes) id += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return id;
}

std::string pci_folder_of(const cudaDeviceProp& properties) {
  return fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.0", properties.pciDomainID,
                     properties.pciBusID, properties.pciDeviceID);
}

}  // namespace

Gpus find_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) return {.why_unusable = explain(status)};
  Gpus gpus{.shown = count};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal));
    if (properties.major >= least_compute_capability) {
      gpus.usable.push_back({ordinal, identify(properties), is_near(pci_folder_of(properties))});
    } else {
      gpus.why_unusable =
          fmt::format("{} has compute capability {}.{}, and heddle needs {}.0", properties.name,
                      properties.major, properties.minor, least_compute_capability);
    }
  }
  return gpus;
}

Backend open_gpu(int ordinal, int ranks_per_gpu, const World& world) {
  world.liveness().expect_gpu();
  auto device = std::make_unique<CudaDevice>(ordinal, &world.liveness());
  CudaDevice& gpu = *device;
  const auto make_group = [&gpu, &world, ranks_per_gpu](Communicator ranks) -> std::unique_ptr<Group> {
    if (ranks.size() == 1) return std::make_unique<SingleRankGroup>(gpu);
    if (ranks_per_gpu > 1) return std::make_unique<StagedGroup>(gpu, std::move(ranks));
    return std::make_unique<NcclGroup>(gpu, ranks, world.everyone().rank(), world.job_abort());
  };
  return {DeviceKind::cuda, std::move(device), make_cuda_kernels(gpu), make_group, ranks_per_gpu, ordinal};
}

}  // namespace heddle
