/// A group over GPU memory for ranks that share a GPU, which NCCL refuses: MPI, by way of pinned memory.
#pragma once

#include "parallel/devices/cuda/cuda_device.hpp"
#include "parallel/groups/mpi_group.hpp"

namespace heddle {

/// Each call waits for the GPU. The pinned memory grows to hold the largest call so far.
class StagedGroup final : public Group {
 public:
  StagedGroup(CudaDevice& device, Communicator ranks) : device_(device), hosts_(std::move(ranks)) {}

  int rank() const override { return hosts_.rank(); }
  int size() const override { return hosts_.size(); }

  Pending all_gather(std::span<const SplitTensor> tensors) override;
  Pending reduce_scatter(std::span<const SplitTensor> tensors) override;
  Pending all_reduce(Tensor tensor) override;
  Pending send_receive(std::span<const Transfer> transfers) override;

 private:
  using Collective = Pending (MpiGroup::*)(std::span<const SplitTensor>);

  /// Copies each `input` to the host, runs the collective there, and copies each `output` back.
  Pending on_host(Collective collective, std::span<const SplitTensor> tensors, Tensor SplitTensor::*input,
                  Tensor SplitTensor::*output);
  /// Tensors of the same shapes in pinned memory, valid until the next call.
  std::vector<Tensor> pinned_like(std::vector<Tensor> tensors);
  void start_copy(Tensor from, Tensor to, cudaMemcpyKind direction);

  CudaDevice& device_;
  MpiGroup hosts_;
  Pinned memory_;
  int64_t capacity_ = 0;
};

}  // namespace heddle
