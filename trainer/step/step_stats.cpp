#include "trainer/step/step_stats.hpp"

#include <bit>
#include <numeric>

namespace heddle {

StepStats over_all_ranks(const StepStats& own, const Communicator& everyone, Layout layout) {
  using Numbers = std::array<double, sizeof(StepStats) / sizeof(double)>;
  constexpr size_t count = Numbers().size();
  std::array<double, 2 * count> sums_then_maxima{};
  for (const size_t first : {size_t{0}, count})
    std::ranges::copy(std::bit_cast<Numbers>(own), sums_then_maxima.begin() + first);
  everyone.all_reduce(sums_then_maxima, [](std::span<double> earlier, std::span<const double> later) {
    for (size_t i = 0; i < earlier.size(); ++i)
      earlier[i] = i < count ? earlier[i] + later[i] : std::max(earlier[i], later[i]);
  });
  auto [all, maxima] = std::bit_cast<std::array<StepStats, 2>>(sums_then_maxima);
  const double mean_seconds = all.seconds / everyone.size();
  all.seconds = maxima.seconds;
  all.peak_bytes = maxima.peak_bytes;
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
