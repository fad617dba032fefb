/// Locks a run's folder against other jobs. All ranks take it together.
#pragma once

#include <thread>

#include "io/runs/run_lock.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

class JobLock {
 public:
  /// Refuses a folder that is in use, cannot be written to, or is not shared by all ranks.
  JobLock(const World& world, RunFolder folder);
  /// A job that was refused before it began leaves no folder of its making.
  ~JobLock();

 private:
  RunFolder folder_;
  bool made_folder_ = false;
  std::optional<RunLock> lock_;  ///< the leader's, as is the next
  std::jthread status_refresher_;
};

}  // namespace heddle
