/// The run that a scaling law suggests: the study's largest, at another width and with another budget.
#pragma once

#include "launch/reports/size_study.hpp"
#include "launch/settings/target_cluster.hpp"

namespace heddle {

struct NextRun {
  RunSize size;
  Overrides changes;                   ///< to the largest run's settings
  std::optional<TimedPlan> plan = {};  ///< if it was chosen for hardware
};

class RunChooser {
 public:
  /// The study must have a law with tokens, from runs. Without `data` it is the largest run's.
  RunChooser(const SizeStudy& study, std::vector<fs::path> data);

  NextRun with(int64_t width, double tokens) const;
  /// Of the widths that give whole heads, the one with the least loss.
  NextRun for_flops(double flops) const;
  /// The same among those that fit, each with as many tokens as the planner forecasts for its best layout.
  NextRun for_hardware(TargetCluster& target, double hours) const;

  /// Whether the run is wider than the one whose learning rate it keeps, and nothing scales that rate.
  bool needs_tuning(const NextRun& run) const;

  /// `train`, or `submit` for several nodes.
  std::string command_for(const NextRun& run, const Hardware& hardware = {}, double hours = 0) const;

 private:
  double parameters_at(int64_t width) const;
  std::optional<NextRun> best_width(const std::function<std::optional<NextRun>(int64_t width)>& run_at) const;

  const LawFit& fit_;
  RunFolder largest_;
  std::vector<fs::path> data_;
  Overrides settings_;  ///< of that run, without what belongs to its hardware
  ModelConfig model_;
  double batch_tokens_;
  double warmup_per_parameter_;
};

}  // namespace heddle
