/// Whether a host has a GPU at all, which no driver is needed to tell.
#pragma once

#include <filesystem>

namespace heddle {

/// Whether one of the PCI devices, as Linux lists them, is a display or 3D controller of NVIDIA's.
bool has_nvidia_gpu(const std::filesystem::path& devices = "/sys/bus/pci/devices");

}  // namespace heddle
