/// How the members of an MpiGroup gather and sum their tensors, as rounds of messages.
#pragma once

#include "parallel/groups/communicator.hpp"

namespace heddle {

/// A member's part of a whole is its `split` of the elements, so parts may differ by one. The rounds use the
/// algorithm's buffers, and so must run in the order in which they were made.
class CollectiveAlgorithm {
 public:
  using Rounds = std::vector<Communicator::Round>;

  virtual ~CollectiveAlgorithm() = default;

  virtual void add_all_gather(std::span<const SplitTensor> tensors, Rounds& rounds) const = 0;
  virtual void add_reduce_scatter(std::span<const SplitTensor> tensors, Rounds& rounds) const = 0;

 protected:
  /// The same range of elements in every member's part of one tensor.
  struct Segment {
    SplitTensor tensor;
    Range elements;
    int64_t buffer_offset;  ///< in bytes

    /// Those elements of a part, as far as it has them.
    Tensor within(Tensor part) const { return part.flat().slice_rows(intersect(elements, {0, part.size()})); }
  };

  /// Cuts the tensors into segments, and lists together those that fill a member's buffer once.
  static std::vector<std::vector<Segment>> in_buffer_loads(std::span<const SplitTensor> tensors, int members);

  /// Terms are summed while they are still in a cache, yet a round is long beside the pause between two.
  static int64_t buffer_bytes(int members) {
    return round_up(std::max((1 << 23) / members, 1 << 15), sizeof(float));
  }
};

/// A member's part of a dense tensor, as a vector.
inline Tensor part_of(Tensor whole, int members, int member) {
  return whole.flat().slice_rows(split(whole.size(), members, member));
}

}  // namespace heddle
