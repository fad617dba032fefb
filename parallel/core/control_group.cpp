#include "parallel/core/control_group.hpp"

#include <cmath>
#include <fstream>

namespace heddle {

namespace {

/// A file that is missing, or holds "max" or -1, sets no limit.
double limit_in(std::istream&& file) {
  double limit = 0;
  return file >> limit && limit >= 0 ? limit : INFINITY;
}

/// The files of both versions are tried, since a folder has only those of one.
void tighten(ControlGroupLimits& limits, const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream(group / "cpu.max") >> quota >> period)
    limits.cores = std::min(limits.cores, quota / period);
  if (std::ifstream(group / "cpu.cfs_period_us") >> period)
    limits.cores = std::min(limits.cores, limit_in(std::ifstream(group / "cpu.cfs_quota_us")) / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"})
    limits.bytes = std::min(limits.bytes, limit_in(std::ifstream(group / name)));
}

}  // namespace

ControlGroupLimits control_group_limits(const std::filesystem::path& root) {
  ControlGroupLimits limits{INFINITY, INFINITY};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(std::getline(std::getline(groups, id, ':'), controllers, ':'), path);) {
    // Version 1 has a hierarchy for each list of controllers, and version 2 one with no list.
    for (std::filesystem::path group = path;; group = group.parent_path()) {
      tighten(limits, root / "sys/fs/cgroup" / controllers / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return limits;
}

}  // namespace heddle
