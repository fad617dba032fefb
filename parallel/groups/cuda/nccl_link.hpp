/// An NCCL communicator from its start to its end, at neither of which it may hang.
#pragma once

#include <nccl.h>

#include <optional>

#include "parallel/devices/cuda/cuda_device.hpp"
#include "parallel/fault/timeout_guard.hpp"
#include "parallel/groups/communicator.hpp"

namespace heddle {

void check(ncclResult_t status);

class NcclLink final : public Watched {
 public:
  /// All of `ranks` call this together. `job_rank` is for messages.
  NcclLink(CudaDevice& device, const Communicator& ranks, int job_rank, JobAbort& job_abort);
  ~NcclLink();
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;

  ncclComm_t get() const { return handle_; }
  void check_health() const override;

  /// Ends the job unless it is itself ended in the time that starting may take.
  TimeoutGuard start_deadline() const;

 private:
  /// Empty while all is well. Any thread may ask.
  std::string failure() const;

  CudaDevice& device_;
  JobAbort& job_abort_;
  int job_rank_;
  TimeoutGuard::Patience to_start_;  ///< and to part in good order
  TimeoutGuard::Patience to_abort_;
  ncclComm_t handle_{};
  std::optional<TimeoutGuard> guard_;
};

}  // namespace heddle
