/// Owns an NCCL communicator, with time-outs on its start and its end, and checks for its failures.
#pragma once

#include <nccl.h>

#include <optional>

#include "parallel/devices/cuda/cuda_device.hpp"
#include "parallel/fault/timeout_guard.hpp"
#include "parallel/groups/communicator.hpp"

namespace heddle {

void check(ncclResult_t status);

class NcclCommunicator final : public HealthCheck {
 public:
  /// All of `ranks` call this together. `job_rank` is for messages.
  NcclCommunicator(CudaDevice& device, const Communicator& ranks, int job_rank, JobAbort& job_abort);
  ~NcclCommunicator();
  NcclCommunicator(const NcclCommunicator&) = delete;
  NcclCommunicator& operator=(const NcclCommunicator&) = delete;

  ncclComm_t get() const { return handle_; }
  void check_health() const override;

  /// Ends the job unless the guard is destroyed within the time-out for starting.
  TimeoutGuard start_deadline() const;

 private:
  /// Empty while all is well. Any thread may ask.
  std::string failure() const;

  CudaDevice& device_;
  JobAbort& job_abort_;
  int job_rank_;
  TimeoutGuard::Seconds start_timeout_;  ///< and for an orderly end
  ncclComm_t handle_{};
  std::optional<TimeoutGuard> guard_;
};

}  // namespace heddle
