#include "parallel/fault/timeout_guard.hpp"

#include <condition_variable>
#include <utility>

namespace heddle {

TimeoutGuard::TimeoutGuard(JobAbort& job_abort, Seconds timeout, Check check)
    : thread_([&job_abort, timeout, find_failure = std::move(check)](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds tick{100};
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any wake;
        std::string failure;
        auto now = std::chrono::steady_clock::now();
        for (Seconds passed{}, waited{}; !stop.stop_requested();) {
          if (failure.empty()) failure = find_failure(passed.count());
          if (!failure.empty() && waited >= timeout) job_abort.raise(failure);
          wake.wait_for(lock, stop, tick, [] { return false; });
          const auto before = std::exchange(now, std::chrono::steady_clock::now());
          passed = std::min<Seconds>(now - before, 3 * tick);
          if (!failure.empty()) waited += passed;
        }
      }) {}

}  // namespace heddle
