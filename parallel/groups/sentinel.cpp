#include "parallel/groups/sentinel.hpp"

#include "parallel/groups/ticker.hpp"

namespace heddle {

Sentinel::Sentinel(Alarm& alarm, Patience patience, std::function<std::string()> trouble)
    : thread_([&alarm, patience, look = std::move(trouble)](const std::stop_token& stop) {
        Ticker ticker;
        std::string seen;
        for (Patience waited{}; !stop.stop_requested();) {
          if (seen.empty()) seen = look();
          if (!seen.empty() && waited >= patience) alarm.raise(seen);
          const Patience passed(ticker.sleep(stop));
          if (!seen.empty()) waited += passed;
        }
      }) {}

}  // namespace heddle
