/// An MPI communicator, for data in host memory. After start-up, only it and Heartbeat call MPI.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "parallel/groups/group.hpp"

namespace heddle {

class ProgressThread;

/// Throws unless the MPI call that returned this has succeeded.
void check_mpi(int status);

/// Copies share one MPI communicator. All calls but `send_receive` are collective. The root is the first
/// member.
class Communicator {
 public:
  /// A part of a collective call: messages, and what to do once they have all arrived.
  struct Round {
    std::vector<Transfer> transfers;
    std::function<void()> then;
  };

  /// This process alone, which needs no MPI.
  Communicator() = default;

  static Communicator everyone(std::shared_ptr<ProgressThread> progress);

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// The members that give the same `color`, in their order here.
  Communicator split(int color) const;

  /// The members that share this rank's memory.
  Communicator same_host() const;

  /// The same members, with calls that the progress thread advances while nobody waits for them.
  Communicator in_background() const;

  /// The same members, of which this one lies on the host of this number, here and in all parts.
  Communicator on_host(int number) const;
  /// Each member's number.
  std::vector<int> hosts() const;

  /// As Group::send_receive, for tensors of any size on the host.
  Pending send_receive(std::span<const Transfer> transfers) const;

  /// Goes through the rounds, after those of earlier calls. `what` is a literal that names the call.
  Pending start(const std::vector<Round>& rounds, const char* what) const;

  void barrier() const;

  /// Gives every member the bytes of the member `from`, however many they are.
  void broadcast_bytes(std::span<std::byte> bytes, int from = 0) const;

  /// The same for a string or a vector, whose size only that member knows.
  template <class Container>
  Container broadcast(Container values, int from = 0) const {
    size_t count = values.size();
    broadcast_bytes(std::as_writable_bytes(std::span(&count, 1)), from);
    values.resize(count);
    broadcast_bytes(std::as_writable_bytes(std::span(values)), from);
    return values;
  }

  /// Joins the values of later members into those of earlier ones.
  using Combine = std::function<void(std::span<double> earlier, std::span<const double> later)>;
  /// For a few values. They meet in a fixed binary tree, where neighbours meet first, and all get the result.
  void all_reduce(std::span<double> values, const Combine& combine) const;

  /// Its cost grows with the number of members, so a step has it only for data that all of them need.
  std::vector<std::string> all_gather(const std::string& text) const;

  /// The root hands each member's text in turn to `answer`, and that member gets the result.
  std::string ask_root(const std::string& text,
                       const std::function<std::string(const std::string&)>& answer) const;

  /// The same with no result.
  void gather_to_root(const std::string& text, const std::function<void(const std::string&)>& consume) const;

 private:
  struct Shared;

  explicit Communicator(std::shared_ptr<Shared> shared, int host = 0);

  std::vector<int> gather_numbers(int own) const;
  std::string transfer_text(Transfer::Direction direction, int peer, std::string text = "") const;

  std::shared_ptr<Shared> shared_;
  int rank_ = 0;
  int size_ = 1;
  int host_ = 0;
  bool background_ = false;
};

}  // namespace heddle
