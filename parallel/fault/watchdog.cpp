#include "parallel/fault/watchdog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "parallel/fault/running_clock.hpp"

namespace heddle {

namespace {

constexpr double signs_per_limit = 10;

std::vector<int> watched_by(int self, std::span<const PeerStatus> ranks) {
  std::vector<int> watched = monitors_of(ranks);
  if (std::ranges::count(watched, self) > 0) {
    watched.resize(ranks.size());
    std::iota(watched.begin(), watched.end(), 0);
    std::erase(watched, self);
  }
  return watched;
}

}  // namespace

Watchdog::Watchdog(Liveness& liveness, Heartbeat& heartbeat, JobAbort& job_abort,
                   std::vector<PeerStatus> ranks, int self, Timeouts limits)
    : liveness_(liveness),
      heartbeat_(heartbeat),
      job_abort_(job_abort),
      self_(self),
      watched_(watched_by(self, ranks)),
      ranks_(std::move(ranks)),
      limits_(limits),
      thread_(std::bind_front(&Watchdog::watch, this)) {}

void Watchdog::set_limits(Timeouts limits) {
  const std::lock_guard lock(mutex_);
  limits_ = limits;
  until_sign_ = 0;
  for (PeerStatus& rank : ranks_) rank.silence = 0;
}

void Watchdog::watch(const std::stop_token& stop) {
  RunningClock ticker;
  for (double seconds = 0; !stop.stop_requested(); seconds = ticker.sleep(stop)) {
    try {
      if (const std::string message = look(seconds); !message.empty()) job_abort_.raise(message);
    } catch (const std::bad_alloc&) {
      // The main thread will find that too, and can say what it needed.
    }
  }
}

std::string Watchdog::look(double seconds) {
  const std::lock_guard lock(mutex_);
  const Liveness::Sign own = ranks_[self_].sign = liveness_.take(seconds);
  for (const int rank : watched_) ranks_[rank].silence += seconds;
  const bool due = (until_sign_ -= seconds) <= 0;
  const auto news = heartbeat_.tend(due ? std::optional(own) : std::nullopt);
  locked_out_ = news ? 0 : locked_out_ + seconds;
  if (news) {
    if (due) until_sign_ = limits_.silence / signs_per_limit;
    for (const auto& [rank, sign] : *news) {
      ranks_[rank].silence = 0;
      if (sign) ranks_[rank].sign = *sign;
    }
  }
  std::string message = verdict(ranks_, self_, limits_);
  if (message.empty() || locked_out_ < limits_.silence / 2) return message;
  // A rank that can hear nobody must accuse nobody.
  return fmt::format("rank {} on {}: a call to MPI in {} has not returned for {:.0f} s (parallel.timeout)",
                     self_, ranks_[self_].host, own.task.data(), locked_out_);
}

}  // namespace heddle
