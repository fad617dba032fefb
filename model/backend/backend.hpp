/// A device with its kernels and its process groups: all that differs between a CPU and a GPU.
#pragma once

#include <optional>

#include "model/kernels/kernels.hpp"
#include "parallel/devices/device.hpp"
#include "parallel/mesh/device_mesh.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

enum class DeviceKind { cpu, cuda };

struct Backend {
  DeviceKind kind;
  std::unique_ptr<Device> device;
  std::unique_ptr<Kernels> kernels;
  GroupMaker make_group;
  int ranks_per_gpu = 1;  ///< on the one that has most
  int gpu = -1;           ///< its index among those that this rank sees
};

/// GPUs if all ranks have one, unless a kind is wanted. All ranks call it together.
Backend open_backend(std::optional<DeviceKind> wanted, const World& world);

}  // namespace heddle
