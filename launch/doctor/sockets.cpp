#include "launch/doctor/sockets.hpp"

#include <ifaddrs.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <memory>

namespace heddle {

namespace {

std::string numeric_name(const sockaddr* address) {
  std::array<char, NI_MAXHOST> name{};
  if (address != nullptr)
    getnameinfo(address, sizeof(sockaddr_in6), name.data(), name.size(), nullptr, 0, NI_NUMERICHOST);
  return name.data();
}

std::string interface_of(int socket) {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  std::string address = numeric_name(reinterpret_cast<sockaddr*>(&own));
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return address;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (numeric_name(entry->ifa_addr) == address) return entry->ifa_name;
  }
  return address;
}

}  // namespace

std::map<std::string, int64_t> sent_over_tcp() {
  std::map<std::string, int64_t> sent;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) != 0) continue;
    sent[interface_of(descriptor)] += static_cast<int64_t>(info.tcpi_bytes_acked);
  }
  return sent;
}

bool has_rdma_adapter() {
  std::error_code absent;
  return std::filesystem::directory_iterator("/sys/class/infiniband", absent) !=
         std::filesystem::directory_iterator();
}

}  // namespace heddle
