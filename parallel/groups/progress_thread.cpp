#include "parallel/groups/progress_thread.hpp"

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// A socket's buffer holds a few milliseconds of a link that is slow enough to matter.
constexpr std::chrono::microseconds poll_interval{500};

}  // namespace

struct ProgressThread::Request {
  Request(ProgressThread& owner, const char* name) : progress_thread(owner), what(name) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  ~Request() {
    if (std::uncaught_exceptions() == 0) progress_thread.wait_for(*this);
    const std::unique_lock lock = progress_thread.lock_mpi();
    if (!done) progress_thread.abandon_all();
  }

  ProgressThread& progress_thread;
  const char* what;
  bool done = false;
};

ProgressThread::ProgressThread() : thread_(std::bind_front(&ProgressThread::poll_in_background, this)) {}

Pending ProgressThread::start(Poll poll, const char* what) {
  const auto request = std::make_shared<Request>(*this, what);
  const std::unique_lock lock = lock_mpi();
  tasks_.push_back({std::move(poll), &request->done});
  poll_all();
  return Pending([this, request] {
    wait_for(*request);
    if (!request->done) std::rethrow_exception(failure_);
  });
}

ProgressThread::Lock ProgressThread::try_lock_mpi(std::chrono::milliseconds timeout) {
  ++urgent_lockers_;
  Lock lock(mutex_, timeout);
  --urgent_lockers_;
  return lock;
}

void ProgressThread::poll_in_background(const std::stop_token& stop) {
  start_threads(1);
  std::unique_lock lock = lock_mpi();
  while (started_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(poll_interval);
    lock.lock();
    poll_all();
  }
}

void ProgressThread::poll_all() {
  try {
    tasks_.remove_if([](const Task& task) { return *task.done = task.poll(); });
  } catch (...) {
    failure_ = std::current_exception();
    abandon_all();
  }
}

/// Or until an operation has failed. MPI's own wait spins, and so starves the rank that it waits for wherever
/// ranks outnumber cores.
void ProgressThread::wait_for(const Request& request) {
  const Liveness::Wait waiting(&liveness_, WaitKind::ranks, request.what);
  for (Lock lock = lock_mpi(); !request.done && !tasks_.empty();) {
    poll_all();
    if (request.done) return;
    std::this_thread::yield();
    if (urgent_lockers_ == 0) continue;
    lock.unlock();
    while (urgent_lockers_ > 0) std::this_thread::yield();
    lock.lock();
  }
}

}  // namespace heddle
