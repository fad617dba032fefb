#include "launch/reports/html.hpp"
#include "launch/reports/report_sections.hpp"
#include "launch/reports/size_study.hpp"

namespace heddle {

namespace {

using enum Series::Shape;

/// The law and its band, a little beyond the points at each end.
std::vector<Series> drawn_fit(const ScalingFit& fit, std::span<const RunSummary* const> fitted) {
  constexpr int segments = 40;
  const auto size_of = [](const RunSummary* run) { return point_of(*run).size; };
  const auto [smallest, largest] = std::ranges::minmax(fitted, {}, size_of);
  const double from = size_of(smallest) / 1.1;
  const double to = size_of(largest) * 2;
  Series band{"95% interval of the law", "band", {"#566070"}, area, {}, false};
  Series law{"the fit", "fit", {"#566070"}, line};
  for (int i = 0; i <= segments; ++i) {
    const double size = from * std::pow(to / from, static_cast<double>(i) / segments);
    const auto [low, high] = fit.interval_of([&](const PowerLaw& one) { return one.at(size); });
    law.points.push_back({size, fit.law.at(size)});
    band.points.insert(band.points.begin(), {size, low});
    band.points.push_back({size, high});
  }
  return {band, law};
}

std::string words_on(const ScalingFit& fit, const SizeStudy& study) {
  const Interval alpha = fit.interval_of(&PowerLaw::alpha);
  const Interval floor = fit.interval_of(&PowerLaw::floor);
  std::string html = fmt::format(
      "<p class=\"law\">loss = {:.3f} + {:.4g} / N<sup>{:.3f}</sup></p>\n"
      "<p>From {} runs. With 95% confidence, α is from {:.3f} to {:.3f}, and E from {:.3f} to {:.3f}. The "
      "band is the same interval for the whole curve.</p>\n",
      fit.law.floor, fit.law.scale, fit.law.alpha, study.fitted.size(), alpha.low, alpha.high, floor.low,
      floor.high);
  if (!study.check)
    return html + "<p>The smaller sizes alone carry no fit, so none is tried on the largest.</p>\n";
  const auto& [size, loss, forecast, interval] = *study.check;
  return html +
         fmt::format(
             "<p class=\"check\">Fitted without the largest size, N = {}, the law forecasts {:.3f} for it "
             "({:.3f} to {:.3f}). It came to {:.3f}, {} that interval.</p>\n",
             with_prefix(size), forecast, interval.low, interval.high, loss,
             loss >= interval.low && loss <= interval.high ? "inside" : "outside");
}

std::string html_of(const SizeStudy& study, const Legend& legend) {
  Chart chart{{"N, parameters without embeddings", true}, {"best validation loss", true}};
  std::string words;
  if (const auto* fit = std::get_if<ScalingFit>(&study.fit)) {
    chart.series = drawn_fit(*fit, study.fitted);
    words = words_on(*fit, study);
  } else {
    words = fmt::format("<p class=\"no-fit\">The points cannot carry a fit: {}.</p>\n",
                        escaped(std::get<std::string>(study.fit)));
  }
  for (const auto& [runs, shape] : {std::pair(study.beaten, rings), std::pair(study.fitted, dots)}) {
    for (const RunSummary* run : runs) {
      const auto [size, loss] = point_of(*run);
      chart.series.push_back(legend.series(*run, shape, {{size, loss}}));
    }
  }
  if (!study.beaten.empty())
    words += "<p>At each size only the best settings count. Rings are the others.</p>\n";
  if (study.budgets_differ)
    words += "<p>The sizes had different budgets, so the points show more than size alone.</p>\n";
  return headed(study.subject,
                fmt::format("<div class=\"charts\">{}<div>{}</div></div>\n", chart.svg(), words));
}

}  // namespace

std::string loss_against_size(std::span<const RunSummary> runs, const Legend& legend) {
  std::string html;
  for (const SizeStudy& study : size_studies(runs)) html += html_of(study, legend);
  if (html.empty()) return "";
  std::string left_out;
  for (const RunSummary& run : runs) {
    if (run.is(Status::State::done)) continue;
    left_out += fmt::format("{}{} ({})", left_out.empty() ? "" : ", ", isolated(run.name), run.state());
  }
  return html + (left_out.empty() ? "" : "<p class=\"aside left-out\">Left out: " + left_out + ".</p>\n");
}

}  // namespace heddle
