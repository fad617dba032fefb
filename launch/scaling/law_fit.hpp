/// A scaling law with its uncertainty, from the bootstrap, and with a check on the largest runs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "launch/scaling/scaling_law.hpp"

namespace heddle {

/// Of 95%, if the law holds and the runs scatter about it independently.
struct Interval {
  double low;
  double high;
};

struct LawFit {
  /// The runs with over a third of the largest FLOPs or, in a law of size alone, of the largest size.
  struct HeldOut {
    size_t count;
    Observation largest;
    double forecast;     ///< for that one, by a fit to the others
    double worst_error;  ///< among them, as a share of the loss
  };

  std::vector<Observation> points;
  ScalingLaw law;
  std::vector<ScalingLaw> resampled;
  std::vector<double> scatter;  ///< for each of those, ln(observed / true loss) of one more run
  double flops_factor;          ///< FLOPs / (N · D), as in the largest run
  std::optional<HeldOut> check;

  /// ln(observed / predicted).
  double residual(const Observation& point) const { return std::log(point.loss / law.loss(point)); }
  double most_flops() const;
  RunSize optimal(double flops) const { return law.optimal(flops / flops_factor); }

  Interval interval_of(const std::function<double(const ScalingLaw&)>& quantity) const;
  /// For the loss of a new run.
  Interval forecast(RunSize run) const;
};

/// Or why the points cannot carry a fit. Where the tokens do not vary apart from the size, the law is of size
/// alone.
std::variant<LawFit, std::string> fit_law(std::vector<Observation> points, int resamples = 1000);

/// Numbers within a tenth of each other count as one: from each to the smallest of its class.
std::vector<double> classes_of(std::span<const double> numbers);

}  // namespace heddle
