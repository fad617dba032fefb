#include "launch/reports/scaling_law.hpp"

#include <fmt/format.h>

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/tools/minima.hpp>
#include <map>
#include <numbers>

namespace heddle {

namespace {

constexpr size_t fewest_sizes = 4;
constexpr double least_span = 3;
constexpr Interval exponents{0.005, 4};
constexpr int exponent_steps = 1000;
constexpr int angles = 90;

double exponent(int step) {
  return exponents.low * std::pow(exponents.high / exponents.low, static_cast<double>(step) / exponent_steps);
}

double squared_error(const PowerLaw& law, std::span<const SizeAndLoss> points) {
  double sum = 0;
  for (const auto [size, loss] : points) sum += std::pow(law.at(size) - loss, 2);
  return sum;
}

/// For a given α, the law is a straight line in x = N^-α.
struct StraightLine {
  StraightLine(std::span<const SizeAndLoss> points, double its_alpha)
      : alpha(its_alpha), count(static_cast<double>(points.size())) {
    for (const auto [size, loss] : points) {
      mean_x += std::pow(size, -alpha) / count;
      mean_loss += loss / count;
    }
    for (const auto [size, loss] : points) {
      const double x = std::pow(size, -alpha) - mean_x;
      xx += x * x;
      xy += x * (loss - mean_loss);
    }
  }

  /// The best line, moved so that its squared error grows by up² + tilt².
  PowerLaw moved(double up, double tilt) const {
    const double slope = xy / xx + tilt / std::sqrt(xx);
    return {mean_loss + up / std::sqrt(count) - slope * mean_x, slope, alpha};
  }

  /// The best whose floor is not negative.
  PowerLaw best() const {
    const PowerLaw free = moved(0, 0);
    if (free.floor >= 0) return free;
    return {0, (xy + count * mean_x * mean_loss) / (xx + count * mean_x * mean_x), alpha};
  }

  double alpha;
  double count;
  double mean_x = 0;
  double mean_loss = 0;
  double xx = 0;
  double xy = 0;
};

PowerLaw least_squares(std::span<const SizeAndLoss> points) {
  const auto error = [&](double alpha) { return squared_error(StraightLine(points, alpha).best(), points); };
  int best = 0;
  for (int step = 1; step <= exponent_steps; ++step) {
    if (error(exponent(step)) < error(exponent(best))) best = step;
  }
  const auto minimum =
      boost::math::tools::brent_find_minima(error, exponent(best - 1), exponent(best + 1), 26);
  return StraightLine(points, minimum.first).best();
}

/// For each α, those that have this squared error lie on an ellipse.
std::vector<PowerLaw> laws_with_error(double allowed, std::span<const SizeAndLoss> points,
                                      const PowerLaw& best) {
  std::vector<PowerLaw> laws{best};
  for (int step = -1; step <= exponent_steps; ++step) {
    const StraightLine line(points, step < 0 ? best.alpha : exponent(step));
    if (squared_error(line.best(), points) > allowed) continue;
    laws.push_back(line.best());
    const double radius = std::sqrt(allowed - squared_error(line.moved(0, 0), points));
    for (int i = 0; i < angles; ++i) {
      const double angle = 2 * std::numbers::pi * i / angles;
      const PowerLaw law = line.moved(radius * std::cos(angle), radius * std::sin(angle));
      if (law.floor >= 0) laws.push_back(law);
    }
  }
  return laws;
}

/// What is plain without any fit, or nothing.
std::string flaw_of(std::span<const SizeAndLoss> points) {
  std::map<double, std::pair<double, int>> sums;
  for (const auto [size, loss] : points) sums[size] = {sums[size].first + loss, sums[size].second + 1};
  if (sums.size() < fewest_sizes) {
    return fmt::format("three constants and an interval take {} sizes or more, and there {} {}", fewest_sizes,
                       sums.size() == 1 ? "is" : "are", sums.size());
  }
  if (const double span = sums.rbegin()->first / sums.begin()->first; span < least_span) {
    return fmt::format("the largest size is only {:.2g} times the smallest, and a fit takes {} times", span,
                       least_span);
  }
  std::vector<double> means;
  for (const auto& [size, sum] : sums) means.push_back(sum.first / sum.second);
  if (means.back() >= means.front()) return "the loss does not fall with the size";
  const double lowest = std::ranges::min(means);
  if (means.back() - lowest > (means.front() - lowest) / 10) {
    return "the loss rises again at the largest size, as it does with too little data or too high a learning "
           "rate";
  }
  return "";
}

}  // namespace

Interval ScalingFit::interval_of(const std::function<double(const PowerLaw&)>& quantity) const {
  const auto [lowest, highest] = std::ranges::minmax(plausible, {}, quantity);
  return {quantity(lowest), quantity(highest)};
}

Interval ScalingFit::forecast(double size) const {
  const double middle = law.at(size);
  const auto [low, high] = interval_of([&](const PowerLaw& other) { return other.at(size); });
  return {middle - std::hypot(middle - low, scatter), middle + std::hypot(high - middle, scatter)};
}

std::variant<ScalingFit, std::string> fit_scaling_law(std::span<const SizeAndLoss> points) {
  if (std::string flaw = flaw_of(points); !flaw.empty()) return flaw;
  const PowerLaw law = least_squares(points);
  const double error = squared_error(law, points);
  const double freedom = static_cast<double>(points.size()) - 3;
  const double scatter = quantile(boost::math::students_t(freedom), 0.975) * std::sqrt(error / freedom);
  const ScalingFit fit{law, laws_with_error(error + scatter * scatter, points, law), scatter};

  if (fit.interval_of(&PowerLaw::scale).low <= 0) return "the loss falls by no more than the points scatter";
  const auto [low, high] = fit.interval_of(&PowerLaw::alpha);
  if (low <= exponent(0) || high >= exponent(exponent_steps)) {
    return fmt::format("they leave α open: any from {:.2g} to {:.2g} suits them", low, high);
  }
  return fit;
}

}  // namespace heddle
