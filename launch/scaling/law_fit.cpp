#include "launch/scaling/law_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "launch/scaling/robust_fit.hpp"
#include "parallel/core/random.hpp"

namespace heddle {

namespace {

using Points = std::span<const Observation>;

std::vector<double> column(Points points, double RunSize::*field) {
  std::vector<double> values;
  for (const Observation& point : points) values.push_back(point.*field);
  return values;
}

size_t count_classes(Points points, double RunSize::*field) {
  const std::vector<double> classes = classes_of(column(points, field));
  return std::set(classes.begin(), classes.end()).size();
}

/// The standard deviation of ln D about its regression line on ln N.
double own_spread_of_tokens(Points points) {
  const auto covariance = [&](double RunSize::*first, double RunSize::*second) {
    double x = 0, y = 0, xy = 0;
    for (const Observation& point : points) {
      x += std::log(point.*first);
      y += std::log(point.*second);
      xy += std::log(point.*first) * std::log(point.*second);
    }
    const auto count = static_cast<double>(points.size());
    return xy / count - x * y / (count * count);
  };
  constexpr auto n = &RunSize::parameters, d = &RunSize::tokens;
  return std::sqrt(std::max(0.0, covariance(d, d) - std::pow(covariance(n, d), 2) / covariance(n, n)));
}

std::variant<ScalingLaw, std::string> law_for(Points points) {
  const size_t sizes = count_classes(points, &RunSize::parameters);
  const bool with_tokens = sizes > 1 && own_spread_of_tokens(points) > 0.15;
  const auto too_few = [](const char* what, size_t needed, size_t count) {
    return fmt::format("it takes {} {} or more, and there {} {}", needed, what, count == 1 ? "is" : "are",
                       count);
  };
  if (const size_t needed = with_tokens ? 3 : 4; sizes < needed) return too_few("sizes", needed, sizes);
  if (const size_t budgets = count_classes(points, &RunSize::tokens); with_tokens && budgets < 3)
    return too_few("budgets", 3, budgets);
  if (with_tokens && points.size() < 8) return too_few("runs", 8, points.size());
  const auto [least, most] = std::ranges::minmax(column(points, &RunSize::parameters));
  if (most < 3 * least) return "the sizes must span a factor of 3";

  const ScalingLaw law = robust_fit(points, with_tokens);
  const auto [fewest, longest] = std::ranges::minmax(column(points, &RunSize::tokens));
  const double lowest = law.loss({most, longest});
  const auto gains = [&](RunSize smaller) { return law.loss(smaller) > 1.001 * lowest; };
  if (!(law.alpha > 0) || !gains({least, longest})) return "the loss does not fall with the size";
  if (with_tokens && (!(law.beta > 0) || !gains({most, fewest})))
    return "the loss does not fall with the tokens";
  return law;
}

std::optional<LawFit::HeldOut> check_on_the_largest(std::vector<Observation> points, bool with_tokens) {
  const auto size_of = [&](const Observation& point) { return with_tokens ? point.flops : point.parameters; };
  std::ranges::sort(points, {}, size_of);
  const double limit = size_of(points.back()) / (with_tokens ? 3 : 1.1);
  const auto held_out = std::ranges::upper_bound(points, limit, {}, size_of);
  const auto fitted = law_for({points.begin(), held_out});
  const auto* law = std::get_if<ScalingLaw>(&fitted);
  if (law == nullptr || law->has_tokens() != with_tokens) return std::nullopt;
  LawFit::HeldOut check{static_cast<size_t>(points.end() - held_out), points.back(), law->loss(points.back()),
                        0};
  for (const Observation& point : std::span(held_out, points.end()))
    check.worst_error = std::max(check.worst_error, std::abs(law->loss(point) / point.loss - 1));
  return check;
}

/// Each resample keeps the runs' sizes, and draws their residuals anew, each with a random sign. The Huber
/// loss puts the law nearly through as many points as it has unknowns, whose residuals say nothing and are
/// left out. A few residuals tell their own scale only roughly, so that varies among the resamples too, as it
/// does in Student's t.
void bootstrap(LawFit& fit, int resamples) {
  std::vector<double> residuals;
  for (const Observation& point : fit.points) residuals.push_back(std::abs(fit.residual(point)));
  std::ranges::sort(residuals, std::greater());
  residuals.resize(residuals.size() - (fit.law.has_tokens() ? 5 : 3));
  for (int i = 0; i < resamples; ++i) {
    uint32_t counter = 0;
    const auto draw = [&, random = Random(i)] {
      const uint32_t bits = random.bits(counter++);
      return (bits % 2 == 0 ? 1 : -1) * residuals[bits / 2 % residuals.size()];
    };
    double measured = 0, drawn = 0;
    for (const double residual : residuals) {
      measured += residual;
      drawn += std::abs(draw());
    }
    const double scale = drawn > 0 ? measured / drawn : 1;
    std::vector<Observation> points = fit.points;
    for (Observation& point : points) point.loss = fit.law.loss(point) * std::exp(scale * draw());
    fit.resampled.push_back(refit(points, fit.law));
    fit.scatter.push_back(scale * draw());
  }
}

Interval middle_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {NAN, NAN};
  std::ranges::sort(values);
  const size_t tail = values.size() / 40;
  return {values[tail], values[values.size() - 1 - tail]};
}

}  // namespace

std::vector<double> classes_of(std::span<const double> numbers) {
  std::map<double, double> class_of;
  for (const double number : numbers) class_of[number] = 0;
  double smallest = 0;
  for (auto& [number, its_class] : class_of)
    its_class = smallest = number > 1.1 * smallest ? number : smallest;
  std::vector<double> classes;
  for (const double number : numbers) classes.push_back(class_of.at(number));
  return classes;
}

double LawFit::most_flops() const { return std::ranges::max(points, {}, &Observation::flops).flops; }

Interval LawFit::interval_of(const std::function<double(const ScalingLaw&)>& quantity) const {
  std::vector<double> values(resampled.size());
  std::ranges::transform(resampled, values.begin(), quantity);
  return middle_of(values);
}

Interval LawFit::forecast(RunSize run) const {
  std::vector<double> losses(resampled.size());
  for (size_t i = 0; i < losses.size(); ++i) losses[i] = resampled[i].loss(run) * std::exp(scatter[i]);
  return middle_of(losses);
}

std::variant<LawFit, std::string> fit_law(std::vector<Observation> points, int resamples) {
  const auto fitted = law_for(points);
  if (const auto* why_not = std::get_if<std::string>(&fitted)) return *why_not;
  const auto law = std::get<ScalingLaw>(fitted);
  const Observation largest = std::ranges::max(points, {}, &Observation::flops);
  LawFit fit{.points = std::move(points),
             .law = law,
             .flops_factor = largest.flops / (largest.parameters * largest.tokens)};
  fit.check = check_on_the_largest(fit.points, law.has_tokens());
  bootstrap(fit, resamples);
  return fit;
}

}  // namespace heddle
