/// A thread on every rank that sends signs of life, hears those of others, and ends a job that hangs.
#pragma once

#include "parallel/groups/alarm.hpp"
#include "parallel/groups/lifeline.hpp"
#include "parallel/groups/verdict.hpp"

namespace heddle {

class Watchdog {
 public:
  /// `ranks` holds every rank's host.
  Watchdog(Pulse& pulse, Lifeline& lifeline, Alarm& alarm, std::vector<Heard> ranks, int self, Limits limits);

  /// All ranks must do so at about the same time. Silence is then counted afresh.
  void set_limits(Limits limits);

  /// For the thread that sets them.
  Limits limits() const { return limits_; }

 private:
  void watch(const std::stop_token& stop);

  /// Returns the verdict, `seconds` after the last look.
  std::string look(double seconds);

  Pulse& pulse_;
  Lifeline& lifeline_;
  Alarm& alarm_;
  int self_;
  std::vector<int> watched_;

  std::mutex mutex_;
  std::vector<Heard> ranks_;
  Limits limits_;
  double until_sign_ = 0;
  double locked_out_ = 0;  ///< seconds for which another thread has not come out of MPI
  std::jthread thread_;
};

}  // namespace heddle
