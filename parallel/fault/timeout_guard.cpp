#include "parallel/fault/timeout_guard.hpp"

#include "parallel/fault/running_clock.hpp"

namespace heddle {

TimeoutGuard::TimeoutGuard(JobAbort& job_abort, Patience patience, std::function<std::string()> trouble)
    : thread_([&job_abort, patience, look = std::move(trouble)](const std::stop_token& stop) {
        RunningClock ticker;
        std::string seen;
        for (Patience waited{}; !stop.stop_requested();) {
          if (seen.empty()) seen = look();
          if (!seen.empty() && waited >= patience) job_abort.raise(seen);
          const Patience passed(ticker.sleep(stop));
          if (!seen.empty()) waited += passed;
        }
      }) {}

}  // namespace heddle
