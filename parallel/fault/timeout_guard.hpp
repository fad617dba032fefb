/// A thread that ends the job if a condition lasts too long: the last resort against calls that never return.
#pragma once

#include <chrono>
#include <thread>

#include "parallel/fault/job_abort.hpp"

namespace heddle {

/// Its time passes only while the process runs, so a job that is suspended and resumed does not time out.
class TimeoutGuard {
 public:
  using Seconds = std::chrono::duration<double>;
  /// Given the seconds since its last call, returns the message of a failure, or else an empty string.
  using Check = std::function<std::string(double seconds)>;

  /// Aborts the job if the guard still exists `timeout` after the first failed check.
  TimeoutGuard(JobAbort& job_abort, Seconds timeout, Check check);

  /// A deadline: the time-out begins at once.
  TimeoutGuard(JobAbort& job_abort, Seconds timeout, const std::string& message)
      : TimeoutGuard(job_abort, timeout, [message](double) { return message; }) {}

 private:
  std::jthread thread_;
};

}  // namespace heddle
