#include "trainer/step/step_stats.hpp"

#include <bit>
#include <numeric>

namespace heddle {

StepStats over_all_ranks(const StepStats& own, const Communicator& everyone, Layout layout) {
  using Numbers = std::array<double, sizeof(StepStats) / sizeof(double)>;
  const std::vector<double> gathered = everyone.all_gather(std::bit_cast<Numbers>(own));
  Numbers sums{};
  Numbers maxima{};
  for (size_t i = 0; i < gathered.size(); ++i) {
    sums[i % sums.size()] += gathered[i];
    maxima[i % sums.size()] = std::max(maxima[i % sums.size()], gathered[i]);
  }
  auto all = std::bit_cast<StepStats>(sums);
  const double mean_seconds = all.seconds / everyone.size();
  all.seconds = std::bit_cast<StepStats>(maxima).seconds;
  all.peak_bytes = std::bit_cast<StepStats>(maxima).peak_bytes;
  for (double& wait : all.waits) wait /= everyone.size();
  const Activity axis = layout.pipeline > 1 ? Activity::pipeline
                        : layout.data > 1   ? Activity::data
                                            : Activity::tensor;
  all.waits[static_cast<int>(axis)] += std::max(0.0, all.seconds - mean_seconds);
  return all;
}

TimeSpent time_spent(const Timeline::Waits& waits, double seconds) {
  // Other ranks begin a step while the leader is still logging the last, so their waits may be longer.
  const double waited = std::reduce(waits.begin(), waits.end());
  const double scale = waited > seconds ? seconds / waited : 1;
  const auto of = [&](Activity activity) { return scale * waits[static_cast<int>(activity)]; };
  return {std::max(0.0, seconds - waited), of(Activity::tensor), of(Activity::pipeline), of(Activity::data),
          of(Activity::input)};
}

}  // namespace heddle
