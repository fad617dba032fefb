/// Finds at once that another rank's process has died, which srun and MPI may not report. Each rank
/// connects to a port of the next, and no byte is ever sent. The kernel resets a connection that is still
/// waiting when the process goes, and one that is accepted and closed marks an orderly exit.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <optional>
#include <string>

namespace heddle {

/// Where names or ports cannot be reached it finds nothing, and the watchdog's time-out remains.
class PeerMonitor {
 public:
  enum class PeerState { unknown, died, exited };

  PeerMonitor();

  /// The port at which this process listens, or 0 if it has none.
  int port() const { return port_; }

  /// Polls the process at this address. Call it repeatedly, from one thread.
  PeerState check(const std::string& host, int port);

  /// From any thread.
  void signal_orderly_exit() const;

 private:
  class Socket {
   public:
    Socket() : descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {}
    ~Socket() { close(descriptor_); }
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;

    operator int() const { return descriptor_; }

   private:
    int descriptor_;
  };

  Socket listening_;
  std::optional<Socket> connection_;
  std::optional<sockaddr> peer_;
  bool looked_up_ = false;
  int port_ = 0;
  bool reached_ = false;
};

}  // namespace heddle
