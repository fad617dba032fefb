#include "launch/reports/history.hpp"

#include <cmath>

namespace heddle {

namespace {

/// A bucket is this share of the steps before it, so that buckets are even on a logarithmic axis.
constexpr size_t steps_before_for_each = 40;

/// Not finite if every step was skipped.
double mean_nll(std::span<const StepMetrics> steps) {
  double sum = 0;
  double labels = 0;
  for (const StepMetrics& step : steps) {
    if (step.skipped) continue;
    sum += step.nll * static_cast<double>(step.tgt_tokens);
    labels += static_cast<double>(step.tgt_tokens);
  }
  return sum / labels;
}

bool blows_up(std::span<const StepMetrics> steps) {
  constexpr int64_t tenths = 10;
  if (steps.empty()) return false;
  double lowest = mean_nll(steps.first(1));
  double last = lowest;
  for (int64_t tenth = 0; tenth < tenths; ++tenth) {
    const Range part = split(std::ssize(steps), tenths, tenth);
    last = mean_nll(steps.subspan(part.begin, part.size()));
    lowest = std::fmin(lowest, last);
  }
  return last > lowest + 1;
}

}  // namespace

History::History(std::span<const StepMetrics> steps) {
  if (!steps.empty() && steps.front().step == 0) {
    if (!steps.front().validation.empty()) initial = steps.front().validation.front();
    steps = steps.subspan(1);
  }
  has_blown_up = blows_up(steps);
  for (size_t first = 0; first < steps.size();) {
    const size_t count = std::min(1 + first / steps_before_for_each, steps.size() - first);
    for (const StepMetrics& step : steps.subspan(first, count)) {
      total = {static_cast<double>(step.step), total.tokens + static_cast<double>(step.tgt_tokens),
               total.flops + step.model_flops, total.seconds + step.seconds};
      for (const auto part : {&TimeSpent::compute, &TimeSpent::tensor_wait, &TimeSpent::pipeline_wait,
                              &TimeSpent::data_wait, &TimeSpent::input_wait}) {
        time.*part += step.spent.*part;
      }
      epochs = step.epochs;
      peak_bytes = std::max(peak_bytes, step.peak_bytes);
      if (!step.validation.empty()) validations.push_back({step.validation.front(), total});
    }
    training.push_back({total, mean_nll(steps.subspan(first, count))});
    first += count;
  }
}

}  // namespace heddle
