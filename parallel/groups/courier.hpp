/// Keeps messages moving while the rank computes. MPI advances a message only inside its own calls, so a
/// thread makes them now and then, and sleeps in between.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "parallel/groups/group.hpp"

namespace heddle {

/// One for the process. It lets one thread at a time into MPI.
class Courier {
 public:
  /// Does what it can without waiting, and says whether that was all.
  using Errand = std::function<bool()>;

  Courier();

  /// Errands are tried in the order of their starts, by the thread or by whoever waits for one. Dropping the
  /// result waits too, unless an error is unwinding: then all errands stop, since their memory is about to
  /// go.
  Pending start(Errand errand);

  /// Sets the thread to work until no errand is left. That costs as much as a small call, so it is not done
  /// for one that is waited for at once.
  void wake() { started_.notify_one(); }

  /// For a call to MPI outside any errand.
  [[nodiscard]] std::unique_lock<std::mutex> exclusively() { return std::unique_lock(mutex_); }

 private:
  struct Ticket;

  struct Task {
    Errand errand;
    bool* done;
  };

  void serve(const std::stop_token& stop);
  void try_all();
  void wait_until(const bool& done);

  std::mutex mutex_;
  std::condition_variable_any started_;
  std::list<Task> tasks_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace heddle
