/// Which device each rank takes: a pure function of what all ranks have found, so that all agree.
#pragma once

#include <filesystem>

#include "model/backend/gpus.hpp"

namespace heddle {

/// What one rank was asked for, and what it has.
struct RankDevices {
  std::optional<DeviceKind> wanted;
  Gpus gpus;
  std::string allocation;        ///< the setting by which the rank was given GPUs, if there is one
  bool host_lacks_gpus = false;  ///< so that no driver or build would help
};

struct DeviceChoice {
  std::vector<int> ordinals;  ///< of each rank's GPU; none if the job runs on CPUs
  int ranks_per_gpu = 1;      ///< on the one that has most
  std::string message;        ///< for the user, if there is anything to say
};

/// Throws SharedError where CPUs would not do.
DeviceChoice choose_devices(std::span<const RankDevices> ranks);

/// Whether Linux lists a display or 3D controller of NVIDIA's among the PCI devices. It needs no driver.
bool has_nvidia_gpu(const std::filesystem::path& devices = "/sys/bus/pci/devices");

}  // namespace heddle
