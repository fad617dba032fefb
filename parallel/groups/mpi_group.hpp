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
  Pending exchange(std::span<const Transfer> transfers) override { return communicator_.exchange(transfers); }

 private:
  using Round = Communicator::Round;

  /// The same range of elements in every member's run of one tensor.
  struct Piece {
    SplitTensor tensor;
    Range elements;
    int64_t inbox_offset;  ///< in bytes
  };

  Tensor run_of(Tensor whole, int member) const;
  Tensor contribution(const Piece& piece, int member) const;
  Round gathering(std::span<const SplitTensor> tensors) const;
  std::vector<Round> summing(std::span<const SplitTensor> tensors) const;
  Round summing(const std::vector<Piece>& pieces) const;

  Communicator communicator_;
  int64_t inbox_bytes_;                   ///< for each member
  std::unique_ptr<std::byte[]> inboxes_;  ///< where the others' terms of a sum arrive
};

}  // namespace heddle
