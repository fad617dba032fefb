#include "parallel/groups/cuda/nccl_group.hpp"

#include "parallel/devices/arena.hpp"

namespace heddle {

namespace {

using enum Transfer::Direction;

ncclDataType_t type_of(const Tensor& tensor) {
  return tensor.type == DType::fp32 ? ncclFloat32 : ncclBfloat16;
}

}  // namespace

NcclGroup::NcclGroup(CudaDevice& device, const Communicator& ranks, int job_rank, JobAbort& job_abort)
    : device_(device),
      rank_(ranks.rank()),
      size_(ranks.size()),
      stream_(make_stream(Priority::urgent)),
      ready_(make_event()),
      communicator_(device, ranks, job_rank, job_abort) {
  for (Event& event : done_) event = make_event();
  open_connections();
}

void NcclGroup::open_connections() {
  const TimeoutGuard deadline = communicator_.start_deadline();
  Arena memory(device_, round_up(size_ * size_of(DType::fp32), alignment) + alignment,
               {"NCCL's first messages", "free the GPU"});
  const Tensor whole = memory.tensor(size_, 1, DType::fp32);
  const Tensor received = memory.tensor(1, 1, DType::fp32);
  const Tensor own = whole.slice_rows(share(size_));
  all_gather(std::array{SplitTensor{whole, own}}).wait();
  reduce_scatter(std::array{SplitTensor{whole, own}}).wait();
  all_reduce(whole).wait();
  for (const int step : {1, size_ - 1}) {
    send_receive(std::array{Transfer{send, (rank_ + step) % size_, own},
                            Transfer{receive, (rank_ + size_ - step) % size_, received}})
        .wait();
  }
  device_.finish();
}

template <class Calls>
Pending NcclGroup::start(const Calls& calls) {
  check(cudaEventRecord(ready_.get(), device_.stream()));
  check(cudaStreamWaitEvent(stream_.get(), ready_.get(), 0));
  check(ncclGroupStart());
  calls(communicator_.get(), stream_.get());
  // Only now is anything in the stream.
  check(ncclGroupEnd());
  cudaEvent_t done = done_[calls_++ % done_.size()].get();
  check(cudaEventRecord(done, stream_.get()));
  return Pending([compute = device_.stream(), done] { check(cudaStreamWaitEvent(compute, done, 0)); });
}

Pending NcclGroup::all_gather(std::span<const SplitTensor> tensors) {
  return start([&](ncclComm_t comm, cudaStream_t stream) {
    for (const auto& [whole, own] : tensors) {
      if (own.size() > 0) check(ncclAllGather(own.data, whole.data, own.size(), type_of(own), comm, stream));
    }
  });
}

Pending NcclGroup::reduce_scatter(std::span<const SplitTensor> tensors) {
  return start([&](ncclComm_t comm, cudaStream_t stream) {
    for (const auto& [whole, own] : tensors) {
      if (own.size() == 0) continue;
      check(ncclReduceScatter(whole.data, own.data, own.size(), type_of(own), ncclSum, comm, stream));
    }
  });
}

Pending NcclGroup::all_reduce(Tensor tensor) {
  if (tensor.size() == 0) return {};
  return start([&](ncclComm_t comm, cudaStream_t stream) {
    check(ncclAllReduce(tensor.data, tensor.data, tensor.size(), type_of(tensor), ncclSum, comm, stream));
  });
}

Pending NcclGroup::send_receive(std::span<const Transfer> transfers) {
  return start([&](ncclComm_t comm, cudaStream_t stream) {
    for (const auto& [direction, peer, tensor] : transfers) {
      if (tensor.size() == 0) continue;
      check(direction == send ? ncclSend(tensor.data, tensor.size(), type_of(tensor), peer, comm, stream)
                              : ncclRecv(tensor.data, tensor.size(), type_of(tensor), peer, comm, stream));
    }
  });
}

}  // namespace heddle
