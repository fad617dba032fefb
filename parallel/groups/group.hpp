/// The interface of a process group: collectives and point-to-point transfers along one axis of the mesh.
#pragma once

#include <functional>
#include <span>

#include "parallel/core/tensor.hpp"

namespace heddle {

/// An asynchronous call. Leave its tensors alone until `wait`; the device's later work then sees the result.
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  explicit Pending(std::function<void()> finish) : finish_(std::move(finish)) {}

  explicit operator bool() const { return finish_ != nullptr; }

  void wait() const {
    if (finish_) finish_();
  }

 private:
  std::function<void()> finish_;
};

/// A dense tensor whose rows are split into equal ranges, by rank. `own` is this rank's: a view into
/// `whole`, or memory apart from it.
struct SplitTensor {
  Tensor whole;
  Tensor own;
};

struct Transfer {
  enum class Direction { send, receive };

  Direction direction;
  int peer;
  Tensor tensor;  ///< dense
};

/// All members make the same collective calls in the same order. A call comes after the device's earlier
/// work, and may go on beside its later work. Calls that are under way together share no tensor that one
/// writes. Sums have the same bits on every member, and in every run with as many members on each host.
/// Tensors may be empty.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Fills each `whole` with every member's `own`.
  virtual Pending all_gather(std::span<const SplitTensor> tensors) = 0;

  /// Sets each `own` to its range of the sum of every member's `whole`.
  virtual Pending reduce_scatter(std::span<const SplitTensor> tensors) = 0;

  /// Sums a dense tensor in place.
  virtual Pending all_reduce(Tensor tensor) = 0;

  /// Starts all of these at once. Transfers have no tags: between two ranks they match in order, and a send
  /// does not end before its receive has started.
  virtual Pending send_receive(std::span<const Transfer> transfers) = 0;

  /// This rank's range of [0, count).
  Range share(int64_t count) const { return split(count, size(), rank()); }
};

}  // namespace heddle
