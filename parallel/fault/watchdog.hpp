/// A thread on every rank that sends signs of life, hears those of others, and ends a job that hangs.
#pragma once

#include "parallel/fault/hang_detection.hpp"
#include "parallel/fault/heartbeat.hpp"
#include "parallel/fault/job_abort.hpp"

namespace heddle {

class Watchdog {
 public:
  /// `ranks` holds every rank's host.
  Watchdog(Liveness& liveness, Heartbeat& heartbeat, JobAbort& job_abort, std::vector<PeerStatus> ranks,
           int self, Timeouts limits);

  /// All ranks must do so at about the same time. Silence is then counted afresh.
  void set_limits(Timeouts limits);

  /// For the thread that sets them.
  Timeouts limits() const { return limits_; }

 private:
  void watch(const std::stop_token& stop);

  /// Returns the verdict, `seconds` after the last look.
  std::string look(double seconds);

  Liveness& liveness_;
  Heartbeat& heartbeat_;
  JobAbort& job_abort_;
  int self_;
  std::vector<int> watched_;

  std::mutex mutex_;
  std::vector<PeerStatus> ranks_;
  Timeouts limits_;
  double until_sign_ = 0;
  double locked_out_ = 0;  ///< seconds for which another thread has not come out of MPI
  std::jthread thread_;
};

}  // namespace heddle
