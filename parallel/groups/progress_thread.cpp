#include "parallel/groups/progress_thread.hpp"

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// A socket's buffer holds a few milliseconds of a link that is slow enough to matter.
constexpr std::chrono::microseconds between_tries{500};

}  // namespace

struct ProgressThread::Ticket {
  Ticket(ProgressThread& owner, const char* name) : progress_thread(owner), what(name) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  ~Ticket() {
    if (std::uncaught_exceptions() == 0) progress_thread.wait_for(*this);
    const std::unique_lock lock = progress_thread.exclusively();
    if (!done) progress_thread.tasks_.clear();
  }

  ProgressThread& progress_thread;
  const char* what;
  bool done = false;
};

ProgressThread::ProgressThread() : thread_(std::bind_front(&ProgressThread::serve, this)) {}

Pending ProgressThread::start(Errand errand, const char* what) {
  const auto ticket = std::make_shared<Ticket>(*this, what);
  const std::unique_lock lock = exclusively();
  tasks_.push_back({std::move(errand), &ticket->done});
  try_all();
  return Pending([this, ticket] {
    wait_for(*ticket);
    if (!ticket->done) std::rethrow_exception(failure_);
  });
}

ProgressThread::Lock ProgressThread::cut_in(std::chrono::milliseconds patience) {
  ++cutting_in_;
  Lock lock(mutex_, patience);
  --cutting_in_;
  return lock;
}

void ProgressThread::serve(const std::stop_token& stop) {
  start_threads(1);
  std::unique_lock lock = exclusively();
  while (started_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(between_tries);
    lock.lock();
    try_all();
  }
}

void ProgressThread::try_all() {
  try {
    tasks_.remove_if([](const Task& task) { return *task.done = task.errand(); });
  } catch (...) {
    failure_ = std::current_exception();
    tasks_.clear();
  }
}

/// Or until an errand has failed. MPI's own wait spins, and so starves the rank that it waits for wherever
/// ranks outnumber cores.
void ProgressThread::wait_for(const Ticket& ticket) {
  const Liveness::Wait waiting(&liveness_, WaitKind::ranks, ticket.what);
  for (Lock lock = exclusively(); !ticket.done && !tasks_.empty();) {
    try_all();
    if (ticket.done) return;
    std::this_thread::yield();
    if (cutting_in_ == 0) continue;
    lock.unlock();
    while (cutting_in_ > 0) std::this_thread::yield();
    lock.lock();
  }
}

}  // namespace heddle
