#include "parallel/groups/single_rank_group.hpp"

namespace heddle {

void SingleRankGroup::copy(Tensor from, Tensor to) {
  if (from.data != to.data) device_.copy(from.flat(), to.flat());
}

Pending SingleRankGroup::all_gather(std::span<const SplitTensor> tensors) {
  for (const auto& [whole, own] : tensors) copy(own, whole);
  return {};
}

Pending SingleRankGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  for (const auto& [whole, own] : tensors) copy(whole, own);
  return {};
}

Pending SingleRankGroup::exchange(std::span<const Transfer> transfers) {
  std::vector<Tensor> sent;
  std::vector<Tensor> received;
  for (const Transfer& transfer : transfers) {
    (transfer.direction == Transfer::Direction::send ? sent : received).push_back(transfer.tensor);
  }
  for (size_t i = 0; i < sent.size(); ++i) copy(sent[i], received.at(i));
  return {};
}

}  // namespace heddle
