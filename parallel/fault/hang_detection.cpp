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

Ranks those(Job job, const std::function<bool(const PeerStatus&)>& test) {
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

/// Who waits for what, of the ranks that are not accused.
std::string witness(Job job, const Ranks& accused) {
  for (int rank = 0; rank < std::ssize(job); ++rank) {
    const Liveness::Sign& sign = job[rank].sign;
    if (sign.awaits == WaitKind::nothing || sign.awaits == WaitKind::user) continue;
    if (std::ranges::binary_search(accused, rank)) continue;
    return fmt::format("; rank {} waits for {} in {}", rank, sign.awaited.data(), sign.task.data());
  }
  return "";
}

/// The other side of the cut goes first, since it knows more, and is more likely to reach the user. Then
/// comes this host's first rank, and the rest only if no launcher has ended them.
std::string cut_off(Job job, int self, double silence, double limit) {
  const Ranks here = those(job, [&](const PeerStatus& rank) { return rank.host == job[self].host; });
  const int turn = here.front() == self ? 1 : 4;
  if (silence < limit + turn * JobAbort::seconds_to_defer) return "";
  return fmt::format("{}: cut off from the other hosts for {:g} s (parallel.timeout)", name(job, here),
                     limit);
}

std::string on_silence(Job job, int self, double longest, double limit) {
  // Ranks that fell silent together were last heard at slightly different times.
  const Ranks silent = those(job, [&](const PeerStatus& rank) { return rank.silence >= limit / 2; });
  std::set<std::string> others;
  std::set<std::string> answering;
  for (const PeerStatus& rank : job) {
    if (rank.host != job[self].host) others.insert(rank.host);
    if (rank.silence < limit / 2) answering.insert(rank.host);
  }
  if (answering.size() == 1 && others.size() > 1) return cut_off(job, self, longest, limit);
  const std::string& host = job[silent.front()].host;
  return fmt::format("{}: no answer for {:g} s (parallel.timeout), so frozen or dead{}{}", name(job, silent),
                     limit,
                     answering.contains(host) ? "" : fmt::format(", or cut off from {}", job[self].host),
                     witness(job, silent));
}

/// A rank that waits for other ranks is innocent, and so is one that waits for its GPU, which may itself wait
/// for other ranks, if any rank waits for neither.
std::string on_stillness(Job job, double limit) {
  const auto awaiting = [&](WaitKind what) {
    return those(job, [&](const PeerStatus& rank) { return rank.sign.awaits == what; });
  };
  const auto accuse = [&](const Ranks& ranks, std::string_view cause) {
    return fmt::format("{}: stuck in {} for {:g} s, {}{}", name(job, ranks),
                       job[ranks.front()].sign.task.data(), limit, cause, witness(job, ranks));
  };
  if (const Ranks idle = awaiting(WaitKind::nothing); !idle.empty()) {
    return accuse(idle, "in a call that does not return, such as to a file system that hangs");
  }
  if (const Ranks on_gpus = awaiting(WaitKind::gpu); !on_gpus.empty()) {
    return accuse(on_gpus, "waiting for a GPU or for NCCL");
  }
  return fmt::format("all ranks answer, but have waited for each other for {:g} s{}", limit,
                     witness(job, {}));
}

}  // namespace

std::vector<int> monitors_of(Job ranks) {
  const auto other =
      std::ranges::find_if(ranks, [&](const PeerStatus& rank) { return rank.host != ranks[0].host; });
  return {0, other == ranks.end() ? 1 : static_cast<int>(other - ranks.begin())};
}

std::string verdict(Job ranks, int self, Timeouts limits) {
  const int deputy = monitors_of(ranks).back();
  if (self != 0) {
    const double silence = ranks[0].silence;
    if (silence < limits.silence) return "";
    if (self == deputy) return on_silence(ranks, self, silence, limits.silence);
    return cut_off(ranks, self, std::min(silence, ranks[deputy].silence), limits.silence);
  }
  double longest = 0;
  bool all_still = true;
  for (const PeerStatus& rank : ranks) {
    longest = std::max(longest, rank.silence);
    all_still &= rank.sign.still >= limits.stillness;
  }
  if (longest >= limits.silence) return on_silence(ranks, self, longest, limits.silence);
  return all_still ? on_stillness(ranks, limits.stillness) : "";
}

}  // namespace heddle
