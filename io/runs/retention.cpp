#include "io/runs/retention.hpp"

#include <set>

namespace heddle {

std::vector<int64_t> averaged_steps(std::span<const int64_t> steps, const Retention& retention) {
  std::vector<int64_t> chosen;
  if (steps.empty()) return chosen;
  const int64_t last = steps.back();
  std::ranges::copy_if(steps, std::back_inserter(chosen), [&, every = retention.every](int64_t step) {
    return step == last ||
           (every > 0 && step % every == 0 && divide_up(last - step, every) < retention.average);
  });
  return chosen;
}

std::span<const int64_t> steps_up_to(std::span<const int64_t> steps, int64_t last) {
  return {steps.begin(), std::ranges::upper_bound(steps, last)};
}

std::vector<int64_t> prunable_steps(std::span<const int64_t> steps, const Retention& retention,
                                    const PinnedCheckpoints& pinned) {
  std::set<int64_t> needed(pinned.milestones.begin(), pinned.milestones.end());
  needed.insert(pinned.best);
  const auto may_end_with = [&](std::span<const int64_t> these) {
    for (const int64_t step : averaged_steps(these, retention)) needed.insert(step);
  };
  // A later end needs at most the `average - 1` latest multiples, and an end here needs those too.
  may_end_with(steps);
  if (pinned.may_end_at_best) may_end_with(steps_up_to(steps, pinned.best));
  const auto older = steps.first(std::max<int64_t>(std::ssize(steps) - retention.keep, 0));
  std::vector<int64_t> prunable;
  std::ranges::set_difference(older, needed, std::back_inserter(prunable));
  return prunable;
}

}  // namespace heddle
