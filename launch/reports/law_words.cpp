#include "launch/reports/law_words.hpp"

#include <fmt/format.h>

#include "launch/reports/html.hpp"

namespace heddle {

namespace {

std::string words_on_intervals(const LawFit& fit) {
  const auto range = [&](double ScalingLaw::*coefficient) {
    const Interval interval = fit.interval_of(coefficient);
    return fmt::format("{:.3f} to {:.3f}", interval.low, interval.high);
  };
  return fmt::format("From {} runs. The 95% intervals are {} for E, {}{} for α{}.", fit.points.size(),
                     range(&ScalingLaw::e), fit.law.has_tokens() ? "" : "and ", range(&ScalingLaw::alpha),
                     fit.law.has_tokens() ? fmt::format(", and {} for β", range(&ScalingLaw::beta)) : "");
}

std::string words_on_the_check(const LawFit& fit) {
  if (!fit.check) return "The smaller runs alone carry no fit, so none is tried on the largest.";
  const auto& [count, largest, forecast, worst_error] = *fit.check;
  if (count == 1)
    return fmt::format(
        "Fitted without the largest run, the law forecasts {:.3f} for it, and it came to {:.3f}.", forecast,
        largest.loss);
  return fmt::format(
      "Fitted without the {} largest runs, the law forecasts {:.3f} for the largest, which came to {:.3f}. "
      "Its worst error on them is {:.1f}%.",
      count, forecast, largest.loss, 100 * worst_error);
}

}  // namespace

std::string formula_of(const ScalingLaw& law) {
  return fmt::format("loss = {:.3f} + {:.4g} / N^{:.3f}", law.e, law.a, law.alpha) +
         (law.has_tokens() ? fmt::format(" + {:.4g} / D^{:.3f}", law.b, law.beta) : "");
}

std::vector<std::string> words_on_the_fit(const SizeStudy& study) {
  const auto& fit = std::get<LawFit>(study.fit);
  const std::string counting =
      study.fitted.empty()
          ? fmt::format("N and D are the table's parameters and tokens, and a run takes {:.3g} N D FLOPs.",
                        fit.flops_factor)
          : fmt::format(
                "N counts the layers and the output layer, but no other embeddings, and D the target tokens. "
                "FLOPs are those of "
                "train.flops, attention included: {:.3g} N D in the largest run.",
                fit.flops_factor);
  return {words_on_intervals(fit), words_on_the_check(fit), counting};
}

std::string words_on_the_optimum(const LawFit& fit, double flops) {
  if (!fit.law.has_tokens())
    return "To find the best size for a budget, train each size on three budgets or more.";
  const RunSize best = fit.optimal(flops);
  const Interval size = fit.interval_of(
      [&](const ScalingLaw& law) { return law.optimal(flops / fit.flops_factor).parameters; });
  const Interval loss = fit.forecast(best);
  return fmt::format(
      "For {:.3g} FLOPs, train N = {} parameters (95%: {}) on D = {} tokens. Its forecast loss is "
      "{:.3f} (95%: {:.3f} to {:.3f}).",
      flops, with_prefix(best.parameters),
      size.high < 1e24 ? with_prefix(size.low) + " to " + with_prefix(size.high) : "any size",
      with_prefix(best.tokens), fit.law.loss(best), loss.low, loss.high);
}

std::string words_on_a_run(const LawFit& fit, RunSize run) {
  const Interval loss = fit.forecast(run);
  return fmt::format(
      "For N = {} and D = {}, about {:.3g} FLOPs, the forecast loss is {:.4f} (95%: {:.4f} to {:.4f}).",
      with_prefix(run.parameters), with_prefix(run.tokens), fit.flops_factor * run.parameters * run.tokens,
      fit.law.loss(run), loss.low, loss.high);
}

}  // namespace heddle
