/// Collectives in which each member sends straight to every other. Sums run in fp32, in the members' order.
#pragma once

#include "parallel/groups/collective_algorithm.hpp"

namespace heddle {

class DirectExchange final : public CollectiveAlgorithm {
 public:
  /// Among these ranks of a communicator, one of which is `own_rank`.
  DirectExchange(std::vector<int> ranks, int own_rank);

  int members() const { return static_cast<int>(ranks_.size()); }
  int own_member() const { return own_; }

  void add_all_gather(std::span<const SplitTensor> tensors, Rounds& rounds) const override;
  void add_reduce_scatter(std::span<const SplitTensor> tensors, Rounds& rounds) const override;

 private:
  Tensor term_of(const Segment& segment, int member) const;
  void sum(std::span<const Segment> segments) const;

  std::vector<int> ranks_;
  int own_;
  std::unique_ptr<std::byte[]> receive_buffers_;  ///< where the others' terms of a sum arrive
};

}  // namespace heddle
