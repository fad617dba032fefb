/// The parts of a report that come from a scaling law.
#include "launch/reports/html.hpp"
#include "launch/reports/law_words.hpp"
#include "launch/reports/report_sections.hpp"

namespace heddle {

namespace {

using enum Series::Shape;

const LineStyle grey{"#566070"};

std::string paragraph(const std::string& text, const char* css_class = "") {
  return fmt::format("<p class=\"{}\">{}</p>\n", css_class, escaped(text));
}

/// Evenly spaced on a logarithmic axis.
std::vector<double> steps_between(double from, double to, int segments = 40) {
  std::vector<double> values;
  for (int i = 0; i <= segments; ++i)
    values.push_back(from * std::pow(to / from, static_cast<double>(i) / segments));
  return values;
}

/// Draws one study's charts.
struct StudyPlotter {
  const SizeStudy& study;
  const Legend& legend;

  RunList all_runs() const {
    RunList runs = study.fitted;
    runs.insert(runs.end(), study.beaten.begin(), study.beaten.end());
    return runs;
  }

  void add_runs(Chart& chart, const RunList& runs, Series::Shape shape,
                const std::function<Point(const Observation&)>& place) const {
    for (const RunSummary* run : runs)
      chart.series.push_back(legend.series(*run, shape, {place(point_of(*run))}));
  }

  static void add_law(Chart& chart, const LawFit& fit, double from, double to,
                      const std::function<double(const ScalingLaw&, double)>& loss_at) {
    Series band{"95% interval of the law", "band", grey, area, {}, false};
    Series law{"the fit", "fit", grey, line};
    for (const double x : steps_between(from, to)) {
      const auto [low, high] = fit.interval_of([&](const ScalingLaw& one) { return loss_at(one, x); });
      law.points.push_back({x, loss_at(fit.law, x)});
      band.points.insert(band.points.begin(), {x, low});
      band.points.push_back({x, high});
    }
    chart.series.insert(chart.series.begin(), {band, law});
  }

  /// A line for each size and budget that has tried several, through the best run at each.
  Chart learning_rates() const {
    Chart chart{{"learning rate", true}, {"validation loss", true}};
    const RunList runs = all_runs();
    const auto sizes = classes_by(runs, &RunSize::parameters);
    const auto budgets = classes_by(runs, &RunSize::tokens);
    std::map<std::pair<double, double>, std::map<double, const RunSummary*>> cells;
    for (const RunSummary* run : runs) {
      const RunSummary*& best = cells[{sizes.at(run), budgets.at(run)}][run->learning_rate];
      if (best == nullptr || run->last_nll() < best->last_nll()) best = run;
    }
    for (const auto& [place, by_rate] : cells) {
      if (by_rate.size() < 2) continue;
      Series curve{fmt::format("N = {}, D = {}", with_prefix(place.first), with_prefix(place.second)),
                   "",
                   {legend.color_of(*by_rate.begin()->second)},
                   line};
      for (const auto& [rate, run] : by_rate) {
        curve.points.push_back({rate, point_of(*run).loss});
        chart.series.push_back(legend.series(*run, std::ranges::count(study.fitted, run) > 0 ? dots : rings,
                                             {curve.points.back()}));
      }
      chart.series.push_back(curve);
    }
    return chart;
  }

  Chart sizes(const LawFit* fit) const {
    Chart chart{{"N, parameters", true}, {"validation loss", true}};
    const auto place = [](const Observation& point) { return Point{point.parameters, point.loss}; };
    add_runs(chart, study.beaten, rings, place);
    add_runs(chart, study.fitted, dots, place);
    if (fit == nullptr) return chart;
    const auto [least, most] = std::ranges::minmax(fit->points, {}, &RunSize::parameters);
    add_law(chart, *fit, least.parameters / 1.1, most.parameters * 2, [](const ScalingLaw& law, double size) {
      return law.loss({size, 1});
    });
    return chart;
  }

  /// Each size's loss at so many FLOPs, between the two of its runs that lie on either side.
  std::vector<Series> measured_at(double flops) const {
    std::map<double, std::map<double, const RunSummary*>> by_size;
    for (const auto& [run, size] : classes_by(study.fitted, &RunSize::parameters))
      by_size[size][run->history.total.flops] = run;
    std::vector<Series> points;
    for (const auto& [size, runs] : by_size) {
      const auto above = runs.upper_bound(flops);
      if (above == runs.begin() || above == runs.end()) continue;
      const Observation low = point_of(*std::prev(above)->second), high = point_of(*above->second);
      const double loss = low.loss * std::pow(high.loss / low.loss,
                                              std::log(flops / low.flops) / std::log(high.flops / low.flops));
      points.push_back({fmt::format("N = {} at {:.2g} FLOPs", with_prefix(size), flops),
                        "",
                        {legend.color_of(*above->second)},
                        dots,
                        {{low.parameters, loss}}});
    }
    return points;
  }

  Chart iso_flops(const LawFit& fit, double wanted) const {
    Chart chart{{"N, parameters, at equal FLOPs", true}, {"validation loss", true}};
    const double least = std::ranges::min(fit.points, {}, &Observation::flops).flops;
    std::vector<double> levels = steps_between(2 * least, fit.most_flops() / 2, 4);
    levels.push_back(wanted);
    for (const double flops : levels) {
      const RunSize best = fit.optimal(flops);
      Series curve{
          fmt::format("{:.2g} FLOPs", flops), "iso", {grey.color, flops == wanted ? "7 3" : "none"}, line};
      for (const double factor : steps_between(1.0 / 6, 6))
        curve.points.push_back(
            {best.parameters * factor, fit.law.loss({best.parameters * factor, best.tokens / factor})});
      chart.series.push_back(curve);
      chart.series.push_back({curve.name, "", grey, rings, {{best.parameters, fit.law.loss(best)}}});
      std::ranges::copy(measured_at(flops), std::back_inserter(chart.series));
    }
    return chart;
  }

  Chart frontier(const LawFit& fit, double wanted) const {
    Chart chart{{"FLOPs", true}, {"validation loss", true}};
    add_runs(chart, study.fitted, dots, [](const Observation& point) {
      return Point{point.flops, point.loss};
    });
    add_law(chart, fit, std::min(wanted, std::ranges::min(fit.points, {}, &Observation::flops).flops),
            std::max(wanted, fit.most_flops()), [&](const ScalingLaw& law, double flops) {
              return law.loss(law.optimal(flops / fit.flops_factor));
            });
    const auto [low, high] = fit.forecast(fit.optimal(wanted));
    const LineStyle red{"#d1242f"};
    chart.series.push_back(
        {"95% interval of the forecast", "forecast", red, line, {{wanted, low}, {wanted, high}}});
    chart.series.push_back(
        {"the forecast", "forecast", red, rings, {{wanted, fit.law.loss(fit.optimal(wanted))}}});
    return chart;
  }

  Chart residuals(const LawFit& fit) const {
    Chart chart{{"FLOPs", true}, {"loss above the law, %"}};
    add_runs(chart, study.fitted, dots, [&](const Observation& point) {
      return Point{point.flops, 100 * std::expm1(fit.residual(point))};
    });
    return chart;
  }

  std::string charts(std::optional<double> flops) const {
    const auto figure = [](const Chart& chart, const char* caption) {
      const std::string svg = chart.svg();
      return svg.empty() ? ""
                         : fmt::format("<figure>{}<figcaption class=\"aside\">{}</figcaption></figure>\n",
                                       svg, caption);
    };
    const auto* fit = std::get_if<LawFit>(&study.fit);
    std::string html = figure(learning_rates(), "Each line is one size and budget, and a dot its best run.");
    if (fit != nullptr && fit->law.has_tokens()) {
      const double wanted = flops.value_or(usual_reach * fit->most_flops());
      html += figure(iso_flops(*fit, wanted),
                     "IsoFLOP curves of the law, with their minima. Dots are interpolated between a size's "
                     "runs, and the dashed curve is the forecast's.");
      html +=
          figure(frontier(*fit, wanted),
                 "The compute frontier: the least loss for each budget, with its 95% band and the forecast.");
    } else {
      html += figure(sizes(fit), "Dots are the best runs of each size and budget, and rings the others.");
    }
    if (fit != nullptr)
      html += figure(residuals(*fit), "Residuals. A pattern in them means that the law is not quite right.");
    return html.empty() ? "" : "<div class=\"charts\">\n" + html + "</div>\n";
  }
};

std::string answer_of(const SizeStudy& study, std::optional<double> flops) {
  std::vector<std::string> cautions = study.cautions;
  std::string html;
  if (const auto* fit = std::get_if<LawFit>(&study.fit)) {
    const double wanted = flops.value_or(usual_reach * fit->most_flops());
    if (fit->law.has_tokens())
      std::ranges::copy(study.cautions_on(fit->optimal(wanted)), std::back_inserter(cautions));
    html = paragraph(words_on_the_optimum(*fit, wanted), "answer") + paragraph(formula_of(fit->law), "law");
    for (const std::string& text : words_on_the_fit(study)) html += paragraph(text, "method");
  } else {
    html = paragraph("The runs cannot carry a fit: " + std::get<std::string>(study.fit) + '.', "no-fit");
  }
  for (const std::string& text : cautions) html += paragraph(text, "caution");
  return html;
}

}  // namespace

std::string answers(std::span<const SizeStudy> studies, std::span<const RunSummary> runs,
                    std::optional<double> flops) {
  std::string html;
  for (const SizeStudy& study : studies) html += headed(study.subject, answer_of(study, flops));
  std::string left_out;
  for (const RunSummary& run : runs) {
    if (!run.is(Status::State::done))
      left_out += fmt::format("{}{} ({})", left_out.empty() ? "" : ", ", isolated(run.name), run.state());
  }
  return html.empty() || left_out.empty()
             ? html
             : html + "<p class=\"aside left-out\">Left out: " + left_out + ".</p>\n";
}

std::string law_charts(std::span<const SizeStudy> studies, const Legend& legend,
                       std::optional<double> flops) {
  std::string html;
  for (const SizeStudy& study : studies)
    html += headed(study.subject, StudyPlotter{study, legend}.charts(flops));
  return html.empty() ? "" : legend.sizes_html() + html;
}

}  // namespace heddle
