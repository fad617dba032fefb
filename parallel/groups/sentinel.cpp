#include "parallel/groups/sentinel.hpp"

#include <condition_variable>
#include <cstdlib>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr std::chrono::milliseconds between_looks{100};

/// Returns early, and false, if the thread is asked to stop.
bool sleep(const std::stop_token& stop, std::chrono::milliseconds duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

Sentinel::Sentinel(Patience patience, std::function<std::string()> trouble)
    : thread_([patience, look = std::move(trouble)](const std::stop_token& stop) {
        std::string seen = look();
        while (seen.empty() && sleep(stop, between_looks)) seen = look();
        if (!sleep(stop, patience)) return;
        note("heddle: {}", seen);
        // Nothing may be cleaned up, since that is what hangs. The launcher then ends the other ranks.
        std::_Exit(EXIT_FAILURE);
      }) {}

}  // namespace heddle
