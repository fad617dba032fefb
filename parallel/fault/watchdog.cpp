#include "parallel/fault/watchdog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace heddle {

namespace {

constexpr double reports_per_timeout = 10;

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
                   std::vector<PeerStatus> ranks, int self, Timeouts timeouts)
    : liveness_(liveness),
      heartbeat_(heartbeat),
      self_(self),
      watched_(watched_by(self, ranks)),
      ranks_(std::move(ranks)),
      timeouts_(timeouts),
      thread_(job_abort, {}, std::bind_front(&Watchdog::check, this)) {}

void Watchdog::set_timeouts(Timeouts timeouts) {
  const std::lock_guard lock(mutex_);
  timeouts_ = timeouts;
  until_report_ = 0;
  for (PeerStatus& rank : ranks_) rank.silence = 0;
}

std::string Watchdog::check(double seconds) try {
  const std::lock_guard lock(mutex_);
  const Liveness::Report own = ranks_[self_].report = liveness_.sample(seconds);
  for (const int rank : watched_) ranks_[rank].silence += seconds;
  const bool due = (until_report_ -= seconds) <= 0;
  const auto messages = heartbeat_.exchange(due ? std::optional(own) : std::nullopt);
  locked_out_ = messages ? 0 : locked_out_ + seconds;
  if (messages) {
    if (due) until_report_ = timeouts_.silence / reports_per_timeout;
    for (const auto& [rank, report] : *messages) {
      ranks_[rank].silence = 0;
      if (report) ranks_[rank].report = *report;
    }
  }
  std::string message = diagnose_hang(ranks_, self_, timeouts_);
  if (message.empty() || locked_out_ < timeouts_.silence / 2) return message;
  // A rank that cannot receive heartbeats must not blame the others for their silence.
  return fmt::format("rank {} on {}: a call to MPI in {} has not returned for {:.0f} s (parallel.timeout)",
                     self_, ranks_[self_].host, own.task.data(), locked_out_);
} catch (const std::bad_alloc&) {
  return "";  // The main thread will run out of memory too, and can say what it needed.
}

}  // namespace heddle
