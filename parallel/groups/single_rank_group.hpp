/// A group of one rank on any device, whose collectives are copies.
#pragma once

#include "parallel/devices/device.hpp"
#include "parallel/groups/group.hpp"

namespace heddle {

class SingleRankGroup final : public Group {
 public:
  explicit SingleRankGroup(Device& device) : device_(device) {}

  int rank() const override { return 0; }
  int size() const override { return 1; }

  Pending all_gather(std::span<const SplitTensor> tensors) override;
  Pending reduce_scatter(std::span<const SplitTensor> tensors) override;
  Pending all_reduce(Tensor /*tensor*/) override { return {}; }
  Pending exchange(std::span<const Transfer> transfers) override;

 private:
  void copy(Tensor from, Tensor to);

  Device& device_;
};

}  // namespace heddle
