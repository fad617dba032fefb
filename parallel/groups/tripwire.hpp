/// Finds at once that another rank's process has died, which srun and MPI may leave untold. Each rank
/// connects to a port of the next. Nothing is ever accepted or sent: the kernel breaks the connection when
/// the process goes.
#pragma once

#include <memory>
#include <string>

namespace heddle {

/// Where names or ports cannot be reached it never trips, and the watchdog's time-out remains.
class Tripwire {
 public:
  Tripwire();
  ~Tripwire();

  /// This process's own end, or 0 if it has none.
  int port() const { return port_; }

  /// Whether the process at this other end was reached once, and is gone. Ask again and again, from one
  /// thread.
  bool has_tripped(const std::string& host, int port);

 private:
  struct Sockets;

  std::unique_ptr<Sockets> sockets_;
  int port_ = 0;
  bool reached_ = false;
};

}  // namespace heddle
