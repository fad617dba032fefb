/// Time for deadlines: it passes only while this process runs, so a job that is suspended and resumed misses
/// none.
#pragma once

#include <chrono>
#include <condition_variable>
#include <stop_token>
#include <utility>

namespace heddle {

class RunningClock {
 public:
  static constexpr std::chrono::milliseconds tick{100};

  /// Sleeps for a tick, or until a stop is asked for. Returns the seconds since the last call that count.
  double sleep(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    wake_.wait_for(lock, stop, tick, [] { return false; });
    const Clock::time_point before = std::exchange(last_, Clock::now());
    return std::chrono::duration<double>(std::min<Clock::duration>(last_ - before, 3 * tick)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::condition_variable_any wake_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace heddle
