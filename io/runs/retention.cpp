#include "io/runs/retention.hpp"

namespace heddle {

std::vector<int64_t> averaged_steps(std::span<const int64_t> steps, const Retention& retention) {
  std::vector<int64_t> chosen;
  for (auto step = steps.rbegin(); step != steps.rend() && std::ssize(chosen) < retention.average; ++step) {
    const bool regular = retention.every > 0 && *step % retention.every == 0;
    if (chosen.empty() || regular) chosen.insert(chosen.begin(), *step);
  }
  return chosen;
}

std::vector<int64_t> prunable_steps(std::span<const int64_t> steps, const Retention& retention) {
  // A later end needs at most the `average - 1` latest multiples, and an end here needs those too.
  const std::vector<int64_t> needed = averaged_steps(steps, retention);
  const auto older = steps.first(std::max<int64_t>(std::ssize(steps) - retention.keep, 0));
  std::vector<int64_t> prunable;
  std::ranges::set_difference(older, needed, std::back_inserter(prunable));
  return prunable;
}

}  // namespace heddle
