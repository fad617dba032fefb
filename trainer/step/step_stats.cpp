#include "trainer/step/step_stats.hpp"

#include <bit>
#include <numeric>

namespace heddle {

StepStats over_all_ranks(const StepStats& own, const Communicator& everyone, Layout layout) {
  using Numbers = std::array<double, sizeof(StepStats) / sizeof(double)>;
  const std::vector<double> gathered = everyone.all_gather(std::bit_cast<Numbers>(own));
  StepStats all;
  double mean_seconds = 0;
  for (int rank = 0; rank < everyone.size(); ++rank) {
    Numbers numbers{};
    std::copy_n(&gathered[rank * numbers.size()], numbers.size(), numbers.begin());
    const auto one = std::bit_cast<StepStats>(numbers);
    all.loss += one.loss;
    all.nll += one.nll;
    all.squared_norm += one.squared_norm;
    all.flags.stop += one.flags.stop;
    all.flags.save += one.flags.save;
    all.flags.still_saving += one.flags.still_saving;
    all.flags.trial_save += one.flags.trial_save;
    all.peak_bytes = std::max(all.peak_bytes, one.peak_bytes);
    all.seconds = std::max(all.seconds, one.seconds);
    mean_seconds += one.seconds / everyone.size();
    for (size_t i = 0; i < all.waits.size(); ++i) all.waits[i] += one.waits[i] / everyone.size();
  }
  const Activity axis = layout.pipeline > 1 ? Activity::pipeline
                        : layout.data > 1   ? Activity::data
                                            : Activity::tensor;
  all.waits[static_cast<int>(axis)] += std::max(0.0, all.seconds - mean_seconds);
  return all;
}

TimeSpent time_spent(const Timeline::Waits& waits, double seconds) {
  // Other ranks begin a step while the leader is still writing the last one's line, and so may wait for
  // longer.
  const double waited = std::reduce(waits.begin(), waits.end());
  const double scale = waited > seconds ? seconds / waited : 1;
  const auto of = [&](Activity activity) { return scale * waits[static_cast<int>(activity)]; };
  return {std::max(0.0, seconds - waited), of(Activity::tensor), of(Activity::pipeline), of(Activity::data),
          of(Activity::input)};
}

}  // namespace heddle
