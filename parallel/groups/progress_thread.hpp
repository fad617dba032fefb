/// Keeps messages moving while the rank computes. MPI advances a message only inside its own calls, so a
/// thread makes them now and then, and sleeps in between.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "parallel/core/liveness.hpp"
#include "parallel/groups/group.hpp"

namespace heddle {

/// One for the process. It lets one thread at a time into MPI.
class ProgressThread {
 public:
  /// Does what it can without waiting, and says whether that was all.
  using Errand = std::function<bool()>;
  using Lock = std::unique_lock<std::timed_mutex>;

  ProgressThread();

  /// What the main thread waits for, which this class and others record and the watchdog reads.
  Liveness& liveness() { return liveness_; }

  /// Errands are tried in the order of their starts, by the thread or by whoever waits for one. Dropping the
  /// result waits too, unless an error is unwinding: then all errands stop, since their memory is about to
  /// go. `what` is a literal that names what is waited for.
  Pending start(Errand errand, const char* what);

  /// Sets the thread to work until no errand is left. That costs as much as a small call, so it is not done
  /// for one that is waited for at once.
  void wake() { started_.notify_one(); }

  /// For a call to MPI outside any errand.
  [[nodiscard]] Lock exclusively() { return Lock(mutex_); }

  /// The same, even while another thread waits for an errand. The lock is empty if `patience` ran out.
  [[nodiscard]] Lock cut_in(std::chrono::milliseconds patience);

 private:
  struct Ticket;

  struct Task {
    Errand errand;
    bool* done;
  };

  void serve(const std::stop_token& stop);
  void try_all();
  void wait_for(const Ticket& ticket);

  Liveness liveness_;
  std::timed_mutex mutex_;
  std::atomic<int> cutting_in_ = 0;
  std::condition_variable_any started_;
  std::list<Task> tasks_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace heddle
