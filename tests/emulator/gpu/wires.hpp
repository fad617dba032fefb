/// What the emulated NCCL travels over: a Unix socket from each member of a communicator to each.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

namespace heddle::emulator {

/// A short text of fixed size.
using Label = std::array<char, 64>;

Label label_of(const std::string& text);

class Wires {
 public:
  /// Waits for all the members, which give the same `name`, and tells each of them `greeting`.
  Wires(const std::string& name, int members, int own, const Label& greeting);
  ~Wires();
  Wires(const Wires&) = delete;
  Wires& operator=(const Wires&) = delete;

  int to(int member) const { return outgoing_[member]; }
  int from(int member) const { return incoming_[member]; }
  const std::vector<Label>& greetings() const { return greetings_; }

 private:
  std::vector<int> outgoing_;
  std::vector<int> incoming_;
  std::vector<Label> greetings_;
};

/// One end of a transfer. The receiver first says what it expects, so no send ends before its receive has
/// begun, and ends that do not match are a fault.
class Message {
 public:
  enum class State { under_way, done, peer_gone };

  Message(int wire, bool sends, std::span<std::byte> bytes, const std::string& what)
      : wire_(wire), sends_(sends), left_(bytes), own_(label_of(what)) {}

  int wire() const { return wire_; }

  /// Never waits. The earlier messages on its wire must be done.
  State advance();

 private:
  int wire_;
  bool sends_;
  std::span<std::byte> left_;
  Label own_;
  Label expected_ = own_;
  size_t label_bytes_moved_ = 0;
};

}  // namespace heddle::emulator
