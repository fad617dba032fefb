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

  Pending all_gather(std::span<const SplitTensor> tensors) override {
    for (const auto& [whole, own] : tensors) copy(own, whole);
    return {};
  }

  Pending reduce_scatter(std::span<const SplitTensor> tensors) override {
    for (const auto& [whole, own] : tensors) copy(whole, own);
    return {};
  }

  Pending all_reduce(Tensor /*tensor*/) override { return {}; }

  Pending send_receive(std::span<const Transfer> transfers) override {
    std::vector<Tensor> sent;
    std::vector<Tensor> received;
    for (const Transfer& transfer : transfers) {
      (transfer.direction == Transfer::Direction::send ? sent : received).push_back(transfer.tensor);
    }
    for (size_t i = 0; i < sent.size(); ++i) copy(sent[i], received.at(i));
    return {};
  }

 private:
  void copy(Tensor from, Tensor to) {
    if (from.data != to.data) device_.copy(from.flat(), to.flat());
  }

  Device& device_;
};

}  // namespace heddle
