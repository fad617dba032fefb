#include "parallel/fault/job_abort.hpp"

#include <unistd.h>

#include <cstdio>
#include <future>
#include <thread>

#include "parallel/core/launcher.hpp"
#include "parallel/fault/heartbeat.hpp"
#include "parallel/fault/peer_monitor.hpp"

namespace heddle {

namespace {

using namespace std::chrono_literals;

/// Leaves `work` behind if it takes longer, so it must own what it uses. Its errors are dropped.
void attempt(std::chrono::seconds timeout, const std::function<void()>& work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  const std::future<void> done = task->get_future();
  try {
    std::thread([task] { (*task)(); }).detach();
  } catch (const std::system_error&) {
    // Memory has run out. The default action of this signal then enforces the time-out.
    const unsigned earlier = alarm(2 * timeout.count());
    (*task)();
    alarm(earlier);
  }
  done.wait_for(timeout);
}

}  // namespace

void JobAbort::set_listener(Listener listener) {
  const std::lock_guard lock(listener_mutex_);
  listener_ = std::move(listener);
}

void JobAbort::announce(const std::string& message) {
  // Unlike `note`, this needs no memory.
  attempt(1s, [message] { (void)std::fprintf(stderr, "heddle: %s\n", message.c_str()); });
  const std::lock_guard lock(listener_mutex_);
  if (listener_) attempt(2s, std::bind_front(listener_, message));
}

void JobAbort::raise(const std::string& message, int status) noexcept {
  const std::lock_guard never_released(raising_);
  Heartbeat* heartbeat = heartbeat_;
  if (heartbeat != nullptr) heartbeat->elect_announcer(std::chrono::seconds(seconds_to_defer));
  announce(message);
  // MPICH's launcher drops the output that it has not yet forwarded when an abort reaches it.
  std::this_thread::sleep_for(100ms);
  end_launcher_if_it_lingers();
  if (peer_monitor_) peer_monitor_->signal_orderly_exit();
  // srun leaves the other ranks running after a mere exit.
  if (heartbeat != nullptr) attempt(3s, [=] { heartbeat->abort(status); });
  std::_Exit(status);
}

void JobAbort::exit_silently() noexcept {
  if (peer_monitor_) peer_monitor_->signal_orderly_exit();
  std::_Exit(EXIT_FAILURE);
}

}  // namespace heddle
