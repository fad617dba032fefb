/// A group over host memory. Its sums run in a fixed order, which follows from the members and their hosts.
#pragma once

#include "parallel/groups/collective_algorithm.hpp"

namespace heddle {

class MpiGroup final : public Group {
 public:
  /// All members make theirs together.
  explicit MpiGroup(Communicator communicator = {});

  int rank() const override { return communicator_.rank(); }
  int size() const override { return communicator_.size(); }

  Pending all_gather(std::span<const SplitTensor> tensors) override;
  Pending reduce_scatter(std::span<const SplitTensor> tensors) override;
  Pending all_reduce(Tensor tensor) override;
  Pending send_receive(std::span<const Transfer> transfers) override {
    return communicator_.send_receive(transfers);
  }

 private:
  Pending start(CollectiveAlgorithm::Rounds rounds, const char* what) const;

  Communicator communicator_;
  std::shared_ptr<const CollectiveAlgorithm> algorithm_;
};

}  // namespace heddle
