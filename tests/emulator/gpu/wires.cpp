#include "tests/emulator/gpu/wires.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "tests/emulator/gpu/machine.hpp"

namespace heddle::emulator {

namespace {

struct Hello {
  int member;
  Label greeting;
};

/// A name that starts with a zero is no file, and goes with its process.
sockaddr_un address_of(const std::string& name, int member) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path + 1, sizeof address.sun_path - 1, "{}-{}", name, member);
  return address;
}

template <class Result>
Result checked(Result result) {
  if (result < 0) fault("NCCL's sockets failed: {}", std::strerror(errno));
  return result;
}

int open_socket() { return checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

/// Takes what it has moved off the front of `bytes`. False if the other end is gone.
bool move_some(int wire, bool sends, std::span<std::byte>& bytes) {
  while (!bytes.empty()) {
    const ssize_t moved = sends ? send(wire, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                                : recv(wire, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (moved <= 0) return moved < 0 && (errno == EAGAIN || errno == EINTR);
    bytes = bytes.subspan(moved);
  }
  return true;
}

}  // namespace

Label label_of(const std::string& text) {
  Label label{};
  text.copy(label.data(), label.size() - 1);
  return label;
}

Wires::Wires(const std::string& name, int members, int own, const Label& greeting)
    : incoming_(members), greetings_(members) {
  const int listener = open_socket();
  sockaddr_un address = address_of(name, own);
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address));
  checked(listen(listener, members));
  for (int member = 0; member < members; ++member) {
    const int wire = outgoing_.emplace_back(open_socket());
    address = address_of(name, member);
    while (connect(wire, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    const Hello hello{own, greeting};
    checked(send(wire, &hello, sizeof hello, MSG_NOSIGNAL));
  }
  for (int heard = 0; heard < members; ++heard) {
    const int wire = checked(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
    Hello hello{};
    checked(recv(wire, &hello, sizeof hello, MSG_WAITALL));
    incoming_.at(hello.member) = wire;
    greetings_[hello.member] = hello.greeting;
  }
  close(listener);
}

Wires::~Wires() {
  for (const int wire : outgoing_) close(wire);
  for (const int wire : incoming_) close(wire);
}

Message::State Message::advance() {
  std::span<std::byte> label = std::as_writable_bytes(std::span(expected_)).subspan(label_bytes_moved_);
  if (!move_some(wire_, !sends_, label)) return State::peer_gone;
  label_bytes_moved_ = expected_.size() - label.size();
  if (!label.empty()) return State::under_way;
  if (expected_ != own_) fault("NCCL: one rank is in {}, and its peer in {}", own_.data(), expected_.data());
  if (!move_some(wire_, sends_, left_)) return State::peer_gone;
  return left_.empty() ? State::done : State::under_way;
}

}  // namespace heddle::emulator
