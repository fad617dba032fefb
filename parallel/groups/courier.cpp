#include "parallel/groups/courier.hpp"

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// A socket's buffer holds a few milliseconds of a link that is slow enough to matter.
constexpr std::chrono::microseconds between_tries{500};

}  // namespace

struct Courier::Ticket {
  Ticket(Courier& owner, const char* name) : courier(owner), what(name) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  ~Ticket() {
    if (std::uncaught_exceptions() == 0) courier.wait_for(*this);
    const std::unique_lock lock = courier.exclusively();
    if (!done) courier.tasks_.clear();
  }

  Courier& courier;
  const char* what;
  bool done = false;
};

Courier::Courier(Pulse& pulse) : pulse_(pulse), thread_(std::bind_front(&Courier::serve, this)) {}

Pending Courier::start(Errand errand, const char* what) {
  const auto ticket = std::make_shared<Ticket>(*this, what);
  const std::unique_lock lock = exclusively();
  tasks_.push_back({std::move(errand), &ticket->done});
  try_all();
  return Pending([this, ticket] {
    wait_for(*ticket);
    if (!ticket->done) std::rethrow_exception(failure_);
  });
}

Courier::Lock Courier::cut_in(std::chrono::milliseconds patience) {
  ++cutting_in_;
  Lock lock(mutex_, patience);
  --cutting_in_;
  return lock;
}

void Courier::serve(const std::stop_token& stop) {
  start_threads(1);
  std::unique_lock lock = exclusively();
  while (started_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    lock.unlock();
    std::this_thread::sleep_for(between_tries);
    lock.lock();
    try_all();
  }
}

void Courier::try_all() {
  try {
    tasks_.remove_if([](const Task& task) { return *task.done = task.errand(); });
  } catch (...) {
    failure_ = std::current_exception();
    tasks_.clear();
  }
}

/// Or until an errand has failed. MPI's own wait spins, and so starves the rank that it waits for wherever
/// ranks outnumber cores.
void Courier::wait_for(const Ticket& ticket) {
  const Pulse::Wait waiting(&pulse_, Awaits::ranks, ticket.what);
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
