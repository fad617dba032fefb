/// Fits loss = E + A / N^α by least squares, with intervals from the profile of the squared error.
#pragma once

#include <cmath>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace heddle {

struct SizeAndLoss {
  double size;
  double loss;
};

struct PowerLaw {
  double floor;  ///< E, which is never negative
  double scale;  ///< A
  double alpha;

  double at(double size) const { return floor + scale * std::pow(size, -alpha); }
};

struct Interval {
  double low;
  double high;
};

/// Intervals are of 95%, if the points scatter about such a law independently and normally.
struct ScalingFit {
  PowerLaw law;
  std::vector<PowerLaw> plausible;  ///< along the edge of those that the points allow
  double scatter;                   ///< how far one more point may lie from the true law

  Interval interval_of(const std::function<double(const PowerLaw&)>& quantity) const;
  /// For the loss of a new run.
  Interval forecast(double size) const;
};

/// Or why the points cannot carry a fit. Several may share a size.
std::variant<ScalingFit, std::string> fit_scaling_law(std::span<const SizeAndLoss> points);

}  // namespace heddle
