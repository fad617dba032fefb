/// A group over GPU memory, each rank with a GPU of its own. NCCL works on the group's stream, beside the
/// device's, and the host never waits.
#pragma once

#include "parallel/groups/cuda/nccl_communicator.hpp"

namespace heddle {

class NcclGroup final : public Group {
 public:
  /// All of `ranks` call this together. It opens the connections of the collectives, and those for transfers
  /// between neighbours, so that no step has to. `job_rank` is for messages.
  NcclGroup(CudaDevice& device, const Communicator& ranks, int job_rank, JobAbort& job_abort);

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  Pending all_gather(std::span<const SplitTensor> tensors) override;
  Pending reduce_scatter(std::span<const SplitTensor> tensors) override;
  Pending all_reduce(Tensor tensor) override;
  Pending send_receive(std::span<const Transfer> transfers) override;

 private:
  /// Starts NCCL's `calls` as one, after the device's earlier work.
  template <class Calls>
  Pending start(const Calls& calls);

  void open_connections();

  CudaDevice& device_;
  int rank_;
  int size_;
  Stream stream_;
  Event ready_;
  /// A ring. Waiting for a call whose event a later call has reused only waits longer.
  std::array<Event, 256> done_;
  size_t calls_ = 0;
  NcclCommunicator communicator_;
};

}  // namespace heddle
