/// Finds at once that another rank's process has died, which srun and MPI may leave untold. Each rank
/// connects to a port of the next, and no byte is ever sent. The kernel resets a connection that is still
/// waiting when the process goes, and one that is accepted and closed is a farewell.
#pragma once

#include <memory>
#include <string>

namespace heddle {

/// Where names or ports cannot be reached it never trips, and the watchdog's time-out remains.
class PeerMonitor {
 public:
  enum class Fate { unknown, died, left };

  PeerMonitor();
  ~PeerMonitor();

  /// This process's own end, or 0 if it has none.
  int port() const { return port_; }

  /// Of the process at this other end. Ask again and again, from one thread.
  Fate look(const std::string& host, int port);

  /// From any thread.
  void say_farewell() const;

 private:
  struct Sockets;

  std::unique_ptr<Sockets> sockets_;
  int port_ = 0;
  bool reached_ = false;
};

}  // namespace heddle
