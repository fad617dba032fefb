/// A group over host memory. Its collectives are direct exchanges, summed in fp32 in the order of the ranks.
#pragma once

#include "parallel/groups/communicator.hpp"

namespace heddle {

class MpiGroup final : public Group {
 public:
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
  using Round = Communicator::Round;

  /// The same range of elements in every member's range of one tensor.
  struct Segment {
    SplitTensor tensor;
    Range elements;
    int64_t buffer_offset;  ///< in bytes
  };

  Tensor range_of(Tensor whole, int member) const;
  Tensor contribution(const Segment& segment, int member) const;
  Round gather_round(std::span<const SplitTensor> tensors) const;
  std::vector<Round> reduce_rounds(std::span<const SplitTensor> tensors) const;
  Round reduce_round(const std::vector<Segment>& segments) const;

  Communicator communicator_;
  int64_t buffer_bytes_;                          ///< for each member
  std::unique_ptr<std::byte[]> receive_buffers_;  ///< where the others' terms of a sum arrive
};

}  // namespace heddle
