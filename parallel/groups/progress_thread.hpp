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
  /// Advances an operation without blocking, and says whether it has finished.
  using Poll = std::function<bool()>;
  using Lock = std::unique_lock<std::timed_mutex>;

  ProgressThread();

  /// What the main thread waits for, which this class and others record and the watchdog reads.
  Liveness& liveness() { return liveness_; }

  /// Operations are polled in the order of their starts, by the thread or by whoever waits for one. Dropping
  /// the result waits too, unless an error is unwinding: then all of them stop, since their memory is about
  /// to go. `what` is a literal that names what is waited for.
  Pending start(Poll poll, const char* what);

  /// Has the thread poll until no operation is left. That costs as much as a small call, so it is not done
  /// for one that is waited for at once.
  void wake() { started_.notify_one(); }

  /// For a call to MPI outside any Poll.
  [[nodiscard]] Lock lock_mpi() { return Lock(mutex_); }

  /// The same, even while another thread waits for an operation. The lock is empty after a time-out.
  [[nodiscard]] Lock try_lock_mpi(std::chrono::milliseconds timeout);

 private:
  struct Request;

  struct Task {
    Poll poll;
    bool* done;
  };

  void poll_in_background(const std::stop_token& stop);
  void poll_all();
  void abandon_all() { abandoned_.splice(abandoned_.end(), tasks_); }
  void wait_for(const Request& request);

  Liveness liveness_;
  std::timed_mutex mutex_;
  std::atomic<int> urgent_lockers_ = 0;
  std::condition_variable_any started_;
  std::list<Task> tasks_;
  std::list<Task> abandoned_;  ///< never polled again, but MPI may still write to what they own
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace heddle
