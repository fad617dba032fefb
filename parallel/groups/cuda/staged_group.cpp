#include "parallel/groups/cuda/staged_group.hpp"

// Every call waits for the GPU before MPI touches the twins, and so also for the last call's copies from
// them.

namespace heddle {

std::vector<Tensor> StagedGroup::twins(std::vector<Tensor> tensors) {
  int64_t needed = 0;
  for (const Tensor& tensor : tensors) needed += round_up(tensor.bytes(), alignment);
  if (needed > capacity_) {
    device_.finish();
    memory_ = {};
    capacity_ = needed + needed / 4;
    memory_ = make_pinned(capacity_);
  }
  std::byte* next = memory_.get();
  for (Tensor& tensor : tensors) {
    tensor.data = next;
    next += round_up(tensor.bytes(), alignment);
  }
  return tensors;
}

std::vector<SplitTensor> StagedGroup::twins(std::span<const SplitTensor> tensors) {
  std::vector<Tensor> wholes;
  for (const SplitTensor& tensor : tensors) wholes.push_back(tensor.whole);
  std::vector<SplitTensor> staged;
  for (const Tensor& whole : twins(wholes)) staged.push_back({whole, whole.slice_rows(share(whole.rows))});
  return staged;
}

void StagedGroup::to_host(Tensor from, Tensor twin) {
  if (twin.size() == 0) return;
  check(cudaMemcpyAsync(twin.data, from.data, twin.bytes(), cudaMemcpyDeviceToHost, device_.stream()));
}

void StagedGroup::to_device(Tensor twin, Tensor to) {
  if (twin.size() == 0) return;
  check(cudaMemcpyAsync(to.data, twin.data, twin.bytes(), cudaMemcpyHostToDevice, device_.stream()));
}

Pending StagedGroup::all_gather(std::span<const SplitTensor> tensors) {
  const std::vector<SplitTensor> staged = twins(tensors);
  for (size_t i = 0; i < staged.size(); ++i) to_host(tensors[i].own, staged[i].own);
  device_.finish();
  hosts_.all_gather(staged).wait();
  for (size_t i = 0; i < staged.size(); ++i) to_device(staged[i].whole, tensors[i].whole);
  return {};
}

Pending StagedGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  const std::vector<SplitTensor> staged = twins(tensors);
  for (size_t i = 0; i < staged.size(); ++i) to_host(tensors[i].whole, staged[i].whole);
  device_.finish();
  hosts_.reduce_scatter(staged).wait();
  for (size_t i = 0; i < staged.size(); ++i) to_device(staged[i].own, tensors[i].own);
  return {};
}

Pending StagedGroup::all_reduce(Tensor tensor) {
  const Tensor twin = twins(std::vector{tensor}).front();
  to_host(tensor, twin);
  device_.finish();
  hosts_.all_reduce(twin).wait();
  to_device(twin, tensor);
  return {};
}

Pending StagedGroup::exchange(std::span<const Transfer> transfers) {
  const auto sends = [&](size_t i) { return transfers[i].direction == Transfer::Direction::send; };
  std::vector<Tensor> tensors;
  for (const Transfer& transfer : transfers) tensors.push_back(transfer.tensor);
  std::vector<Transfer> staged;
  for (const Tensor& twin : twins(tensors)) {
    const size_t i = staged.size();
    staged.push_back({transfers[i].direction, transfers[i].peer, twin});
    if (sends(i)) to_host(tensors[i], twin);
  }
  device_.finish();
  hosts_.exchange(staged).wait();
  for (size_t i = 0; i < staged.size(); ++i) {
    if (!sends(i)) to_device(staged[i].tensor, tensors[i]);
  }
  return {};
}

}  // namespace heddle
