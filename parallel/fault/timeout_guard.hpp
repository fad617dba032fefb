/// A last resort against calls that never return: a thread that ends the job.
#pragma once

#include <chrono>
#include <thread>

#include "parallel/fault/job_abort.hpp"

namespace heddle {

class TimeoutGuard {
 public:
  using Patience = std::chrono::duration<double>;

  /// Asks `trouble` now and then, from its own thread. If the sentinel still lives `patience` after the first
  /// answer that is not empty, it raises the alarm with that answer.
  TimeoutGuard(JobAbort& job_abort, Patience patience, std::function<std::string()> trouble);

  /// A deadline: the trouble is there from the start.
  TimeoutGuard(JobAbort& job_abort, Patience patience, const std::string& trouble)
      : TimeoutGuard(job_abort, patience, [trouble] { return trouble; }) {}

 private:
  std::jthread thread_;
};

}  // namespace heddle
