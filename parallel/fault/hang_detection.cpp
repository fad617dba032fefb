#include "parallel/fault/hang_detection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "parallel/fault/job_abort.hpp"

namespace heddle {

namespace {

using Job = std::span<const PeerStatus>;
using Ranks = std::vector<int>;

Ranks ranks_where(Job job, const std::function<bool(const PeerStatus&)>& test) {
  Ranks ranks;
  for (int rank = 0; rank < std::ssize(job); ++rank) {
    if (test(job[rank])) ranks.push_back(rank);
  }
  return ranks;
}

std::string name(Job job, const Ranks& ranks) {
  constexpr size_t most = 4;
  std::string text;
  for (const int rank : std::span(ranks).first(std::min(most, ranks.size()))) {
    text += fmt::format("{}rank {} on {}", text.empty() ? "" : ", ", rank, job[rank].host);
  }
  return ranks.size() > most ? fmt::format("{} and {} more", text, ranks.size() - most) : text;
}

/// Who waits for what, of the ranks that are not suspects.
std::string who_waits(Job job, const Ranks& suspects) {
  for (int rank = 0; rank < std::ssize(job); ++rank) {
    const Liveness::Report& report = job[rank].report;
    if (report.awaits == WaitKind::nothing || report.awaits == WaitKind::user) continue;
    if (std::ranges::binary_search(suspects, rank)) continue;
    return fmt::format("; rank {} waits for {} in {}", rank, report.awaited.data(), report.task.data());
  }
  return "";
}

/// For a host that is cut off. The other hosts report first, since they know more and are likelier to reach
/// the user. Then comes this host's first rank, and the rest only if no launcher has ended them.
std::string describe_partition(Job job, int self, double silence, double limit) {
  const Ranks here = ranks_where(job, [&](const PeerStatus& rank) { return rank.host == job[self].host; });
  const int turn = here.front() == self ? 1 : 4;
  if (silence < limit + turn * JobAbort::seconds_to_defer) return "";
  return fmt::format("{}: cut off from the other hosts for {:g} s (parallel.timeout)", name(job, here),
                     limit);
}

std::string describe_silence(Job job, int self, double longest, double limit) {
  // Ranks that fell silent together were last heard at slightly different times.
  const Ranks silent = ranks_where(job, [&](const PeerStatus& rank) { return rank.silence >= limit / 2; });
  std::set<std::string> others;
  std::set<std::string> answering;
  for (const PeerStatus& rank : job) {
    if (rank.host != job[self].host) others.insert(rank.host);
    if (rank.silence < limit / 2) answering.insert(rank.host);
  }
  if (answering.size() == 1 && others.size() > 1) return describe_partition(job, self, longest, limit);
  const std::string& host = job[silent.front()].host;
  return fmt::format("{}: no answer for {:g} s (parallel.timeout), so frozen or dead{}{}", name(job, silent),
                     limit,
                     answering.contains(host) ? "" : fmt::format(", or cut off from {}", job[self].host),
                     who_waits(job, silent));
}

/// A rank that waits for other ranks is not at fault. One that waits for its GPU is blamed only if all ranks
/// are waiting, since the GPU may itself wait for other ranks.
std::string describe_stall(Job job, double limit) {
  const auto awaiting = [&](WaitKind what) {
    return ranks_where(job, [&](const PeerStatus& rank) { return rank.report.awaits == what; });
  };
  const auto blame = [&](const Ranks& ranks, std::string_view cause) {
    return fmt::format("{}: stuck in {} for {:g} s, {}{}", name(job, ranks),
                       job[ranks.front()].report.task.data(), limit, cause, who_waits(job, ranks));
  };
  if (const Ranks idle = awaiting(WaitKind::nothing); !idle.empty()) {
    return blame(idle, "in a call that does not return, such as to a file system that hangs");
  }
  if (const Ranks on_gpus = awaiting(WaitKind::gpu); !on_gpus.empty()) {
    return blame(on_gpus, "waiting for a GPU or for NCCL");
  }
  return fmt::format("all ranks answer, but have waited for each other for {:g} s{}", limit,
                     who_waits(job, {}));
}

}  // namespace

std::vector<int> monitors_of(Job ranks) {
  const auto other =
      std::ranges::find_if(ranks, [&](const PeerStatus& rank) { return rank.host != ranks[0].host; });
  return {0, other == ranks.end() ? 1 : static_cast<int>(other - ranks.begin())};
}

std::string diagnose_hang(Job ranks, int self, Timeouts timeouts) {
  const int second = monitors_of(ranks).back();
  if (self != 0) {
    const double silence = ranks[0].silence;
    if (silence < timeouts.silence) return "";
    if (self == second) return describe_silence(ranks, self, silence, timeouts.silence);
    return describe_partition(ranks, self, std::min(silence, ranks[second].silence), timeouts.silence);
  }
  double longest = 0;
  bool all_stalled = true;
  for (const PeerStatus& rank : ranks) {
    longest = std::max(longest, rank.silence);
    all_stalled &= rank.report.stalled >= timeouts.stall;
  }
  if (longest >= timeouts.silence) return describe_silence(ranks, self, longest, timeouts.silence);
  return all_stalled ? describe_stall(ranks, timeouts.stall) : "";
}

}  // namespace heddle
