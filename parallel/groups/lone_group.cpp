#include "parallel/groups/lone_group.hpp"

namespace heddle {

void LoneGroup::copy(Tensor from, Tensor to) {
  if (from.data != to.data) device_.copy(from.flat(), to.flat());
}

Pending LoneGroup::all_gather(std::span<const SplitTensor> tensors) {
  for (const auto& [whole, own] : tensors) copy(own, whole);
  return {};
}

Pending LoneGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  for (const auto& [whole, own] : tensors) copy(whole, own);
  return {};
}

Pending LoneGroup::exchange(std::span<const Transfer> transfers) {
  std::vector<Tensor> sent;
  std::vector<Tensor> received;
  for (const Transfer& transfer : transfers) {
    (transfer.direction == Transfer::Direction::send ? sent : received).push_back(transfer.tensor);
  }
  for (size_t i = 0; i < sent.size(); ++i) copy(sent[i], received.at(i));
  return {};
}

}  // namespace heddle
