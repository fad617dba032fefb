#include "parallel/fault/heartbeat.hpp"

#include <algorithm>

#include "parallel/groups/mpi_status.hpp"

namespace heddle {

namespace {

using namespace std::chrono_literals;

constexpr int sign_tag = 0;
constexpr int last_word_tag = 1;

/// A request that has failed never ends, so a broken link is silence like any other.
bool has_ended(MPI_Request& request, MPI_Status* status = MPI_STATUS_IGNORE) {
  int done = 0;
  return request != MPI_REQUEST_NULL && MPI_Test(&request, &done, status) == MPI_SUCCESS && done != 0;
}

}  // namespace

Heartbeat::Heartbeat(ProgressThread& progress_thread, const std::vector<int>& monitors)
    : progress_thread_(progress_thread) {
  const std::unique_lock lock = progress_thread_.exclusively();
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &handle_));
  check_mpi(MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN));
  int rank = 0;
  check_mpi(MPI_Comm_rank(handle_, &rank));
  for (const int monitor : monitors) {
    if (monitor != rank) outboxes_.push_back({monitor});
  }
  open_inbox();
  // There is only ever this one receive, so only one synchronous send can end.
  if (rank == 0)
    check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, last_word_tag, handle_, &last_word_));
}

Heartbeat::~Heartbeat() {
  const std::unique_lock lock = progress_thread_.exclusively();
  for (MPI_Request* request : {&receiving_, &last_word_}) {
    if (*request == MPI_REQUEST_NULL) continue;
    MPI_Cancel(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&handle_);
}

void Heartbeat::open_inbox() {
  (void)MPI_Irecv(&inbox_, sizeof inbox_, MPI_BYTE, MPI_ANY_SOURCE, sign_tag, handle_, &receiving_);
}

/// Signs are sent synchronously, so the end of a send is the warden's answer.
std::vector<Heartbeat::News> Heartbeat::collect() {
  std::vector<News> news;
  for (MPI_Status status; has_ended(receiving_, &status); open_inbox()) {
    news.push_back({status.MPI_SOURCE, inbox_});
  }
  for (Outbox& outbox : outboxes_) {
    if (has_ended(outbox.request)) news.push_back({outbox.monitor});
  }
  return news;
}

std::optional<std::vector<Heartbeat::News>> Heartbeat::tend(const std::optional<Liveness::Sign>& sign) {
  const std::unique_lock lock = progress_thread_.cut_in(100ms);
  if (!lock) return std::nullopt;
  std::vector<News> news = collect();
  for (Outbox& outbox : outboxes_) {
    if (!sign || outbox.request != MPI_REQUEST_NULL) continue;
    outbox.sign = *sign;
    (void)MPI_Issend(&outbox.sign, sizeof outbox.sign, MPI_BYTE, outbox.monitor, sign_tag, handle_,
                     &outbox.request);
  }
  return news;
}

void Heartbeat::claim_the_last_word(std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  MPI_Request claim = MPI_REQUEST_NULL;
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(10ms)) {
    const std::unique_lock lock = progress_thread_.cut_in(100ms);
    if (!lock) continue;
    if (claim == MPI_REQUEST_NULL) (void)MPI_Issend(nullptr, 0, MPI_BYTE, 0, last_word_tag, handle_, &claim);
    if (has_ended(claim)) return;
  }
}

/// It goes ahead even beside a thread that is stuck in MPI, since there is nothing left to lose.
void Heartbeat::abort(int status) {
  const std::unique_lock lock = progress_thread_.cut_in(1s);
  MPI_Abort(handle_, status);
}

void Heartbeat::meet() {
  for (MPI_Request barrier = MPI_REQUEST_NULL;; std::this_thread::sleep_for(2ms)) {
    const std::unique_lock lock = progress_thread_.exclusively();
    if (barrier == MPI_REQUEST_NULL) check_mpi(MPI_Ibarrier(handle_, &barrier));
    if (has_ended(barrier)) return;
  }
}

/// A rank enters the barrier once its own signs are taken, and takes others' until all have entered.
void Heartbeat::close() {
  const auto all_taken = [&] {
    collect();
    return std::ranges::all_of(outboxes_, [](const Outbox& box) { return box.request == MPI_REQUEST_NULL; });
  };
  MPI_Request barrier = MPI_REQUEST_NULL;
  const auto all_entered = [&] {
    if (!all_taken()) return false;
    if (barrier == MPI_REQUEST_NULL) check_mpi(MPI_Ibarrier(handle_, &barrier));
    return has_ended(barrier);
  };
  progress_thread_.start(all_entered, "all ranks to end").wait();
}

}  // namespace heddle
