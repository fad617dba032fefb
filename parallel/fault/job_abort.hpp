/// Lets one rank abort the whole job with a single message, even if other threads or ranks hang.
#pragma once

#include <atomic>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

namespace heddle {

class Heartbeat;
class PeerMonitor;

/// One for the process. Any thread may use it.
class JobAbort {
 public:
  using Listener = std::function<void(const std::string& message)>;

  /// How long a rank holds its message back, in case another is already ending the job. It covers the
  /// listener's time, and the two seconds that mpirun takes to kill a rank.
  static constexpr int seconds_to_defer = 5;

  void set_listener(Listener listener);

  /// Sets the heartbeat through which an abort reaches the other ranks, or null when it is gone.
  void connect(Heartbeat* heartbeat) { heartbeat_ = heartbeat; }

  /// An abort will tell the rank that monitors this one that it did not crash. Call it before any `raise`.
  void set_peer_monitor(std::shared_ptr<PeerMonitor> monitor) { peer_monitor_ = std::move(monitor); }

  /// Prints the message and hands it to the listener, but waits for neither for long.
  void announce(const std::string& message);

  /// Announces it, unless another rank was first, and ends every rank. Nothing is cleaned up, since that may
  /// be what hangs.
  [[noreturn]] void raise(const std::string& message, int status = EXIT_FAILURE) noexcept;

  /// Ends this rank alone, after another has aborted the job.
  [[noreturn]] void exit_silently() noexcept;

 private:
  std::mutex raising_;
  std::mutex listener_mutex_;
  Listener listener_;
  std::atomic<Heartbeat*> heartbeat_ = nullptr;
  std::shared_ptr<PeerMonitor> peer_monitor_;
};

}  // namespace heddle
