#include "parallel/groups/cuda/staged_group.hpp"

namespace heddle {

/// Every call waits for the GPU before MPI touches this memory, and so also for the last call's copies.
std::vector<Tensor> StagedGroup::pinned_like(std::vector<Tensor> tensors) {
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

void StagedGroup::start_copy(Tensor from, Tensor to, cudaMemcpyKind direction) {
  if (to.size() > 0) check(cudaMemcpyAsync(to.data, from.data, to.bytes(), direction, device_.stream()));
}

Pending StagedGroup::on_host(Collective collective, std::span<const SplitTensor> tensors,
                             Tensor SplitTensor::*input, Tensor SplitTensor::*output) {
  std::vector<Tensor> wholes;
  for (const SplitTensor& tensor : tensors) wholes.push_back(tensor.whole);
  std::vector<SplitTensor> staged;
  for (const Tensor& whole : pinned_like(wholes))
    staged.push_back({whole, whole.slice_rows(share(whole.rows))});
  for (size_t i = 0; i < staged.size(); ++i)
    start_copy(tensors[i].*input, staged[i].*input, cudaMemcpyDeviceToHost);
  device_.finish();
  (hosts_.*collective)(staged).wait();
  for (size_t i = 0; i < staged.size(); ++i)
    start_copy(staged[i].*output, tensors[i].*output, cudaMemcpyHostToDevice);
  return {};
}

Pending StagedGroup::all_gather(std::span<const SplitTensor> tensors) {
  return on_host(&MpiGroup::all_gather, tensors, &SplitTensor::own, &SplitTensor::whole);
}

Pending StagedGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  return on_host(&MpiGroup::reduce_scatter, tensors, &SplitTensor::whole, &SplitTensor::own);
}

Pending StagedGroup::all_reduce(Tensor tensor) {
  const Tensor pinned = pinned_like(std::vector{tensor}).front();
  start_copy(tensor, pinned, cudaMemcpyDeviceToHost);
  device_.finish();
  hosts_.all_reduce(pinned).wait();
  start_copy(pinned, tensor, cudaMemcpyHostToDevice);
  return {};
}

Pending StagedGroup::send_receive(std::span<const Transfer> transfers) {
  const auto sends = [&](size_t i) { return transfers[i].direction == Transfer::Direction::send; };
  std::vector<Tensor> tensors;
  for (const Transfer& transfer : transfers) tensors.push_back(transfer.tensor);
  std::vector<Transfer> staged;
  for (const Tensor& pinned : pinned_like(tensors)) {
    const size_t i = staged.size();
    staged.push_back({transfers[i].direction, transfers[i].peer, pinned});
    if (sends(i)) start_copy(tensors[i], pinned, cudaMemcpyDeviceToHost);
  }
  device_.finish();
  hosts_.send_receive(staged).wait();
  for (size_t i = 0; i < staged.size(); ++i) {
    if (!sends(i)) start_copy(staged[i].tensor, tensors[i], cudaMemcpyHostToDevice);
  }
  return {};
}

}  // namespace heddle
