#include "parallel/groups/cuda/nccl_communicator.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// The first that can keep several communicators' kernels in the order of their calls.
constexpr int least_version = 22600;

constexpr TimeoutGuard::Seconds longest_start{300};
/// After a failure, for the thread that makes the calls to report it.
constexpr TimeoutGuard::Seconds longest_report{10};

constexpr const char* debug_hint = "NCCL_DEBUG=INFO tells more";

std::string describe(ncclResult_t status) {
  const std::string_view detail = ncclGetLastError(nullptr);
  return fmt::format("NCCL failed: {}; {}", ncclGetErrorString(status), detail.empty() ? debug_hint : detail);
}

TimeoutGuard::Seconds start_timeout() {
  const char* text = std::getenv("HEDDLE_NCCL_TIMEOUT");
  if (text == nullptr) return longest_start;
  int seconds = 0;
  if (*std::from_chars(text, text + std::strlen(text), seconds).ptr != '\0' || seconds < 1) {
    throw InputError("HEDDLE_NCCL_TIMEOUT is '{}', but must be a number of seconds, from 1", text);
  }
  return TimeoutGuard::Seconds(seconds);
}

/// The user's own variables take precedence.
void configure_nccl() {
  setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 0);
  setenv("NCCL_ALGO", "Ring", 0);          // sums in a fixed order
  setenv("NCCL_RUNTIME_CONNECT", "0", 0);  // connects at the start, and not inside a step
  setenv("NCCL_NVLS_ENABLE", "0", 0);      // Ring never uses its buffers, and allocating them can hang
  int version = 0;
  check(ncclGetVersion(&version));
  if (version < least_version) {
    throw Error("NCCL is at version {}.{}, and heddle needs {}.{} or later", version / 10000,
                version / 100 % 100, least_version / 10000, least_version / 100 % 100);
  }
}

ncclUniqueId id_from_first(const Communicator& ranks) {
  ncclUniqueId id{};
  if (ranks.rank() == 0) check(ncclGetUniqueId(&id));
  ranks.broadcast_bytes(std::as_writable_bytes(std::span(id.internal)));
  return id;
}

}  // namespace

void check(ncclResult_t status) {
  if (status != ncclSuccess) throw Error("{}", describe(status));
}

NcclCommunicator::NcclCommunicator(CudaDevice& device, const Communicator& ranks, int job_rank,
                                   JobAbort& job_abort)
    : device_(device), job_abort_(job_abort), job_rank_(job_rank), start_timeout_(start_timeout()) {
  configure_nccl();
  const TimeoutGuard deadline = start_deadline();
  check(ncclCommInitRank(&handle_, ranks.size(), id_from_first(ranks), ranks.rank()));
  device_.add_health_check(*this);
  // The device's waits throw at a failure. But a host that has filled the GPU's queue is stuck in a launch.
  guard_.emplace(job_abort_, std::min(start_timeout_, longest_report), [this](double) {
    const std::string cause = failure();
    return cause.empty() ? cause : fmt::format("rank {}: {}", job_rank_, cause);
  });
}

NcclCommunicator::~NcclCommunicator() {
  guard_.reset();
  device_.remove_health_check(*this);
  // Closing waits for the other ranks, and NCCL documents aborting as safe only for non-blocking
  // communicators. Any error here ends the job, so the communicator is left to the end of the process.
  if (std::uncaught_exceptions() > 0 || !failure().empty()) return;
  const TimeoutGuard deadline(
      job_abort_, start_timeout_,
      fmt::format("rank {}: NCCL did not close within {:g} s", job_rank_, start_timeout_.count()));
  (void)ncclCommDestroy(handle_);
}

TimeoutGuard NcclCommunicator::start_deadline() const {
  return {
      job_abort_, start_timeout_,
      fmt::format("rank {}: NCCL did not connect within {:g} s; NCCL_SOCKET_IFNAME must name a network that "
                  "all hosts share, and {}",
                  job_rank_, start_timeout_.count(), debug_hint)};
}

std::string NcclCommunicator::failure() const {
  ncclResult_t state = ncclSuccess;
  const ncclResult_t asked = ncclCommGetAsyncError(handle_, &state);
  if (asked != ncclSuccess) return describe(asked);
  return state == ncclSuccess || state == ncclInProgress ? "" : describe(state);
}

void NcclCommunicator::check_health() const {
  const std::string cause = failure();
  if (cause.empty()) return;
  // Another rank has failed, and it should be the one to say how.
  ncclResult_t state = ncclSuccess;
  (void)ncclCommGetAsyncError(handle_, &state);
  if (state == ncclRemoteError) std::this_thread::sleep_for(std::chrono::seconds(2));
  throw Error("{}", cause);
}

}  // namespace heddle
