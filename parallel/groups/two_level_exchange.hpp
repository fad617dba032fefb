/// Collectives in two levels: among the members of a host, and among those that have the same place on their
/// hosts. A host then sends each value over the network once, however many members it has. Tensors are packed
/// into one buffer, so that a round has one message for each peer.
#pragma once

#include "parallel/groups/direct_exchange.hpp"

namespace heddle {

class TwoLevelExchange final : public CollectiveAlgorithm {
 public:
  /// The ranks on each host, which all have as many.
  using Hosts = std::vector<std::vector<int>>;

  TwoLevelExchange(const Hosts& hosts, int own_rank);

  void add_all_gather(std::span<const SplitTensor> tensors, Rounds& rounds) const override;
  void add_reduce_scatter(std::span<const SplitTensor> tensors, Rounds& rounds) const override;

 private:
  /// Segments of one type, and the buffer as each level splits it when it holds them.
  struct Load {
    std::vector<Segment> segments;
    SplitTensor within_host;
    SplitTensor between_hosts;
  };

  enum class Copy { pack, unpack };

  int members() const { return static_cast<int>(ranks_.size()); }
  std::vector<Load> loads_of(std::span<const SplitTensor> tensors) const;
  Communicator::Round copying_wholes(const Load& load, Copy copy) const;
  static Communicator::Round copying_own(const Load& load, Copy copy);
  static void copy_segment(const Segment& segment, Tensor part, Tensor packed, Copy copy);

  DirectExchange within_host_;
  DirectExchange between_hosts_;
  std::vector<int> ranks_;  ///< in the order of their parts in the buffer: each host's first, and so on
  std::unique_ptr<std::byte[]> buffer_;
};

}  // namespace heddle
