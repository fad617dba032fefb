#include "parallel/fault/peer_monitor.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <utility>

namespace heddle {

namespace {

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

std::optional<sockaddr> address_of(const std::string& host, int port) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) return std::nullopt;
  const sockaddr address = *found->ai_addr;
  freeaddrinfo(found);
  return address;
}

}  // namespace

struct PeerMonitor::Sockets {
  Socket listening;
  bool looked_up = false;
  std::optional<sockaddr> other_end;
  std::optional<Socket> connection;
};

PeerMonitor::PeerMonitor() : sockets_(std::make_unique<Sockets>()) {
  sockaddr_in own{};
  socklen_t size = sizeof own;
  // A socket that listens unbound gets a free port.
  if (listen(sockets_->listening, SOMAXCONN) != 0) return;
  if (getsockname(sockets_->listening, reinterpret_cast<sockaddr*>(&own), &size) == 0)
    port_ = ntohs(own.sin_port);
}

PeerMonitor::~PeerMonitor() = default;

PeerMonitor::Fate PeerMonitor::look(const std::string& host, int port) {
  auto& [listening, looked_up, other_end, connection] = *sockets_;
  if (!std::exchange(looked_up, true) && port != 0) other_end = address_of(host, port);
  if (!other_end) return Fate::unknown;
  if (!connection && connect(connection.emplace(), &*other_end, sizeof *other_end) != 0 &&
      errno != EINPROGRESS) {
    connection.reset();
    return Fate::unknown;
  }
  pollfd state{.fd = *connection, .events = POLLOUT | POLLIN};
  if (poll(&state, 1, 0) != 1) return Fate::unknown;
  if ((state.revents & (POLLERR | POLLHUP)) == 0) {
    reached_ = true;
    return (state.revents & POLLIN) != 0 ? Fate::left : Fate::unknown;
  }
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(*connection, SOL_SOCKET, SO_ERROR, &error, &size);
  connection.reset();
  if (!reached_) other_end.reset();
  // A firewall too may break a connection that is idle, so only the refusal of a new one counts.
  return reached_ && error == ECONNREFUSED ? Fate::died : Fate::unknown;
}

void PeerMonitor::say_farewell() const {
  for (int waiting = 0; (waiting = accept(sockets_->listening, nullptr, nullptr)) >= 0;) close(waiting);
}

}  // namespace heddle
