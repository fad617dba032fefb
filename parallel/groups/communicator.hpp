/// Messages between hosts' memories. This is the only place that calls MPI once it has started.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "parallel/groups/group.hpp"

namespace heddle {

/// Copies share one MPI communicator. Every call blocks, and all but `exchange` are collective.
class Communicator {
 public:
  /// This process alone, which needs no MPI.
  Communicator() = default;

  static Communicator everyone();

  int rank() const { return rank_; }
  int size() const { return size_; }

  /// The members that give the same `color`, in their order here.
  Communicator split(int color) const;

  /// The members that share this rank's memory.
  Communicator same_host() const;

  /// As Group::exchange, for tensors of any size on the host.
  void exchange(std::span<const Transfer> transfers) const;

  void barrier() const;

  std::vector<std::string> all_gather(const std::string& text) const;

  /// Sums in the order of the ranks, so that all get the same bits.
  void sum(std::span<double> values) const;

  /// Ends every rank of the job.
  [[noreturn]] void abort(int status) const;

 private:
  explicit Communicator(MPI_Comm owned);

  template <class T>
  std::vector<T> gather_equal(std::span<const T> own) const;

  std::shared_ptr<MPI_Comm> handle_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace heddle
