/// An MPI communicator, for data in host memory. After start-up, only it and Heartbeat call MPI.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "parallel/groups/group.hpp"

namespace heddle {

class ProgressThread;

/// Throws unless the MPI call that returned this has succeeded.
void check_mpi(int status);

/// Copies share one MPI communicator. All calls but `send_receive` are collective.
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

  /// As Group::send_receive, for tensors of any size on the host.
  Pending send_receive(std::span<const Transfer> transfers) const;

  /// Goes through the rounds, after those of earlier calls. `what` is a literal that names the call.
  Pending start(const std::vector<Round>& rounds, const char* what) const;

  void barrier() const;

  std::vector<std::string> all_gather(const std::string& text) const;

  /// Every member's values, one member after another. All give as many.
  std::vector<double> all_gather(std::span<const double> values) const;

  /// Hands each member's text in turn to `consume`, on the first member.
  void gather_to_root(const std::string& text, const std::function<void(const std::string&)>& consume) const;

 private:
  struct Shared;

  using Requests = std::vector<MPI_Request>;

  /// Starts some requests, or does some work and starts none.
  using Operation = std::function<void(MPI_Comm, Requests&)>;

  enum class Order { in_order, immediately };

  Communicator(std::shared_ptr<ProgressThread> progress, const std::function<int(MPI_Comm*)>& make);

  Pending start(std::vector<Operation> operations, Order order, const char* what) const;

  template <class T>
  std::vector<T> gather_equal(std::span<const T> own) const;

  std::shared_ptr<Shared> shared_;
  int rank_ = 0;
  int size_ = 1;
  bool background_ = false;
};

}  // namespace heddle
