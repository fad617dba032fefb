/// The limits that containers and Slurm put on a process, through control groups of either version.
#pragma once

#include <filesystem>

namespace heddle {

/// The tightest of those of its own group and of all above it. What has no limit is infinite.
struct ControlGroupLimits {
  double cores;  ///< the CPU quota over its period
  double bytes;
};

/// `root` holds proc/ and sys/.
ControlGroupLimits control_group_limits(const std::filesystem::path& root = "/");

}  // namespace heddle
