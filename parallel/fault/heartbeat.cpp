#include "parallel/fault/heartbeat.hpp"

#include <algorithm>

#include "parallel/groups/communicator.hpp"

namespace heddle {

namespace {

using namespace std::chrono_literals;

constexpr int report_tag = 0;
constexpr int claim_tag = 1;

/// A request that has failed never ends, so a broken link is silence like any other.
bool has_ended(MPI_Request& request, MPI_Status* status = MPI_STATUS_IGNORE) {
  int done = 0;
  return request != MPI_REQUEST_NULL && MPI_Test(&request, &done, status) == MPI_SUCCESS && done != 0;
}

}  // namespace

Heartbeat::Heartbeat(ProgressThread& progress_thread, const std::vector<int>& monitors)
    : progress_thread_(progress_thread) {
  const std::unique_lock lock = progress_thread_.lock_mpi();
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &handle_));
  check_mpi(MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN));
  int rank = 0;
  check_mpi(MPI_Comm_rank(handle_, &rank));
  for (const int monitor : monitors) {
    if (monitor != rank) outboxes_.push_back({monitor});
  }
  // There is only ever this one receive, so only one synchronous send can end.
  if (rank == 0) check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, claim_tag, handle_, &claim_));
}

Heartbeat::~Heartbeat() {
  const std::unique_lock lock = progress_thread_.lock_mpi();
  for (MPI_Request* request : {&receiving_, &claim_}) {
    if (*request == MPI_REQUEST_NULL) continue;
    MPI_Cancel(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&handle_);
}

/// It probes, since MPICH 5 loses a posted receive from any source that messages match both from this host
/// and from another.
bool Heartbeat::has_received(MPI_Status& status) {
  if (receiving_ == MPI_REQUEST_NULL) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    (void)MPI_Improbe(MPI_ANY_SOURCE, report_tag, handle_, &found, &message, MPI_STATUS_IGNORE);
    if (found != 0) (void)MPI_Imrecv(&received_, sizeof received_, MPI_BYTE, &message, &receiving_);
  }
  return has_ended(receiving_, &status);
}

/// Reports are sent synchronously, so the end of a send is the monitor's acknowledgement.
std::vector<Heartbeat::Message> Heartbeat::collect() {
  std::vector<Message> messages;
  for (MPI_Status status; has_received(status);) {
    messages.push_back({status.MPI_SOURCE, received_});
  }
  for (Outbox& outbox : outboxes_) {
    if (has_ended(outbox.request)) messages.push_back({outbox.monitor});
  }
  return messages;
}

std::optional<std::vector<Heartbeat::Message>> Heartbeat::exchange(
    const std::optional<Liveness::Report>& report) {
  const std::unique_lock lock = progress_thread_.try_lock_mpi(100ms);
  if (!lock) return std::nullopt;
  std::vector<Message> messages = collect();
  for (Outbox& outbox : outboxes_) {
    if (!report || outbox.request != MPI_REQUEST_NULL) continue;
    outbox.report = *report;
    (void)MPI_Issend(&outbox.report, sizeof outbox.report, MPI_BYTE, outbox.monitor, report_tag, handle_,
                     &outbox.request);
  }
  return messages;
}

void Heartbeat::elect_announcer(std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  MPI_Request claim = MPI_REQUEST_NULL;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(10ms)) {
    const std::unique_lock lock = progress_thread_.try_lock_mpi(100ms);
    if (!lock) continue;
    if (claim == MPI_REQUEST_NULL) (void)MPI_Issend(nullptr, 0, MPI_BYTE, 0, claim_tag, handle_, &claim);
    if (has_ended(claim)) return;
  }
}

/// It aborts even without the lock, which a thread that is stuck in MPI may hold.
void Heartbeat::abort(int status) {
  const std::unique_lock lock = progress_thread_.try_lock_mpi(1s);
  // For any other communicator, MPICH ends only this process.
  MPI_Abort(MPI_COMM_WORLD, status);
}

void Heartbeat::barrier() {
  for (MPI_Request request = MPI_REQUEST_NULL;; std::this_thread::sleep_for(2ms)) {
    const std::unique_lock lock = progress_thread_.lock_mpi();
    if (request == MPI_REQUEST_NULL) check_mpi(MPI_Ibarrier(handle_, &request));
    if (has_ended(request)) return;
  }
}

/// A rank enters the barrier once its own reports are received, and receives others' until all have entered.
void Heartbeat::close() {
  const auto all_received = [&] {
    collect();
    return std::ranges::all_of(outboxes_, [](const Outbox& box) { return box.request == MPI_REQUEST_NULL; });
  };
  MPI_Request request = MPI_REQUEST_NULL;
  const auto all_entered = [&] {
    if (!all_received()) return false;
    if (request == MPI_REQUEST_NULL) check_mpi(MPI_Ibarrier(handle_, &request));
    return has_ended(request);
  };
  progress_thread_.start(all_entered, "all ranks to end").wait();
}

}  // namespace heddle
