#include "parallel/core/liveness.hpp"

#include <pthread.h>

#include <string_view>
#include <utility>

namespace heddle {

Liveness::Wait::Wait(Liveness* liveness, WaitKind awaits, const char* what) : liveness_(liveness) {
  if (liveness_ == nullptr) return;
  liveness_->awaited_ = what;
  liveness_->awaits_ = awaits;
}

Liveness::Wait::~Wait() {
  if (liveness_ == nullptr) return;
  liveness_->awaits_ = WaitKind::nothing;
  ++liveness_->waits_ended_;
}

Liveness::Liveness() { pthread_getcpuclockid(pthread_self(), &processor_clock_); }

void Liveness::set_task(std::string task) {
  const std::lock_guard lock(task_mutex_);
  task_ = std::move(task);
}

Liveness::Report Liveness::sample(double seconds) {
  timespec used{};
  clock_gettime(processor_clock_, &used);
  const int64_t nanoseconds = used.tv_sec * int64_t{1'000'000'000} + used.tv_nsec;
  const int64_t waits = waits_ended_;
  const bool ran = std::exchange(nanoseconds_seen_, nanoseconds) != nanoseconds;
  const bool ended_a_wait = std::exchange(waits_seen_, waits) != waits;

  Report report{.awaits = awaits_};
  std::string_view awaited = awaited_.load();
  if (report.awaits == WaitKind::nothing && ran && on_gpu_) {
    report.awaits = WaitKind::gpu;
    awaited = "its GPU";
  }
  const bool moved =
      ended_a_wait || report.awaits == WaitKind::user || (report.awaits == WaitKind::nothing && ran);
  report.stalled = stalled_ = moved ? 0 : stalled_ + seconds;
  awaited.copy(report.awaited.data(), report.awaited.size() - 1);
  const std::lock_guard lock(task_mutex_);
  task_.copy(report.task.data(), report.task.size() - 1);
  return report;
}

}  // namespace heddle
