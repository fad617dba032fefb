/// Where the launcher has bound a rank: how many threads it can keep busy, and which devices lie near it.
#pragma once

#include <filesystem>

#include "parallel/groups/communicator.hpp"

namespace heddle {

struct Cores {
  int threads;           ///< this rank's fair share of the cores that it may run on, and at least one
  int idle;              ///< cores that the launcher could use and no rank of this host may
  std::string allowed;   ///< its hardware threads, such as 0-3,8
  bool crowded = false;  ///< whether its share is less than one core
  int numa_nodes = 1;    ///< over which those lie
};

/// Collective over the ranks of one host.
Cores survey_cores(const Communicator& host);

/// Whether this rank may run on the NUMA node of a PCI device, given by its folder in /sys/bus/pci/devices.
bool is_near(const std::filesystem::path& pci_device);

}  // namespace heddle
