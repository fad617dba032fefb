/// A thread on every rank that sends heartbeats, receives those of others, and ends a job that hangs.
#pragma once

#include "parallel/fault/hang_detection.hpp"
#include "parallel/fault/heartbeat.hpp"
#include "parallel/fault/timeout_guard.hpp"

namespace heddle {

class Watchdog {
 public:
  /// `ranks` holds every rank's host.
  Watchdog(Liveness& liveness, Heartbeat& heartbeat, JobAbort& job_abort, std::vector<PeerStatus> ranks,
           int self, Timeouts timeouts);

  /// All ranks must do so at about the same time. Silence is then counted afresh.
  void set_timeouts(Timeouts timeouts);

  /// For the thread that sets them.
  Timeouts timeouts() const { return timeouts_; }

 private:
  /// Returns the message of a hang, if there is one, `seconds` after the last call.
  std::string check(double seconds);

  Liveness& liveness_;
  Heartbeat& heartbeat_;
  int self_;
  std::vector<int> watched_;

  std::mutex mutex_;
  std::vector<PeerStatus> ranks_;
  Timeouts timeouts_;
  double until_report_ = 0;
  double locked_out_ = 0;  ///< seconds for which another thread has not come out of MPI
  TimeoutGuard thread_;
};

}  // namespace heddle
