#include "parallel/fault/peer_monitor.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include <cerrno>
#include <utility>

namespace heddle {

namespace {

std::optional<sockaddr> address_of(const std::string& host, int port) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) return std::nullopt;
  const sockaddr address = *found->ai_addr;
  freeaddrinfo(found);
  return address;
}

}  // namespace

PeerMonitor::PeerMonitor() {
  sockaddr_in own{};
  socklen_t size = sizeof own;
  // A socket that listens unbound gets a free port.
  if (listen(listening_, SOMAXCONN) != 0) return;
  if (getsockname(listening_, reinterpret_cast<sockaddr*>(&own), &size) == 0) port_ = ntohs(own.sin_port);
}

PeerMonitor::PeerState PeerMonitor::check(const std::string& host, int port) {
  if (!std::exchange(looked_up_, true) && port != 0) peer_ = address_of(host, port);
  if (!peer_) return PeerState::unknown;
  if (!connection_ && connect(connection_.emplace(), &*peer_, sizeof *peer_) != 0 && errno != EINPROGRESS) {
    connection_.reset();
    return PeerState::unknown;
  }
  pollfd state{.fd = *connection_, .events = POLLOUT | POLLIN};
  if (poll(&state, 1, 0) != 1) return PeerState::unknown;
  if ((state.revents & (POLLERR | POLLHUP)) == 0) {
    reached_ = true;
    return (state.revents & POLLIN) != 0 ? PeerState::exited : PeerState::unknown;
  }
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(*connection_, SOL_SOCKET, SO_ERROR, &error, &size);
  connection_.reset();
  if (!reached_) peer_.reset();
  // A firewall too may break a connection that is idle, so only the refusal of a new one counts.
  return reached_ && error == ECONNREFUSED ? PeerState::died : PeerState::unknown;
}

void PeerMonitor::signal_orderly_exit() const {
  for (int waiting = 0; (waiting = accept(listening_, nullptr, nullptr)) >= 0;) close(waiting);
}

}  // namespace heddle
