#include "launch/reports/report.hpp"

#include <fmt/ranges.h>

#include "launch/reports/html.hpp"
#include "launch/reports/report_sections.hpp"

namespace heddle {

namespace {

using enum Series::Shape;

constexpr std::string_view report_style =
#include "report.css.inc"
    ;

struct Measure {
  const char* label;
  double TrainingCost::*spent;
};

constexpr Measure in_steps{"steps", &TrainingCost::steps};
constexpr Measure in_flops{"FLOPs", &TrainingCost::flops};
constexpr Measure in_seconds{"seconds of training", &TrainingCost::seconds};
constexpr std::array<Measure, 4> measures{
    {in_steps, {"target tokens", &TrainingCost::tokens}, in_flops, in_seconds}};

using Curve = std::vector<std::pair<TrainingCost, double>>;
using CurveMaker = std::function<Curve(const History&)>;

Curve validation_loss(const History& history) {
  Curve curve;
  for (const History::Validation& one : history.validations) curve.emplace_back(one.by, one.nll);
  return curve;
}

Curve validation_bleu(const std::string& tokenizer, const History& history) {
  Curve curve;
  for (const History::Validation& one : history.validations) {
    if (one.bleu && one.tokenizer == tokenizer) curve.emplace_back(one.by, *one.bleu);
  }
  return curve;
}

Curve validation_score(std::optional<double> ValidationScores::*score, const History& history) {
  Curve curve;
  for (const History::Validation& one : history.validations) {
    if (const std::optional<double>& value = one.*score) curve.emplace_back(one.by, *value);
  }
  return curve;
}

/// The first fiftieth of a run would take most of the height, or of a logarithmic width.
Curve training_loss(const History& history) {
  Curve curve;
  for (const History::Bucket& one : history.training) {
    if (one.by.steps >= history.total.steps / 50) curve.emplace_back(one.by, one.nll);
  }
  return curve;
}

/// Over each twentieth of the run.
Curve throughput(const History& history) {
  Curve curve;
  TrainingCost before;
  for (const auto& [by, nll] : history.training) {
    if (by.steps - before.steps < history.total.steps / 20) continue;
    curve.emplace_back(by, (by.tokens - before.tokens) / (by.seconds - before.seconds));
    before = by;
  }
  return curve;
}

/// Draws a curve of each run, against each of some measures.
struct Plotter {
  RunList runs;
  const Legend& legend;

  /// On a linear axis the shorter runs would be squeezed into a corner.
  bool lengths_differ_widely(Measure measure) const {
    std::vector<double> totals;
    for (const RunSummary* run : runs) {
      if (run->is(Status::State::done)) totals.push_back(run->history.total.*measure.spent);
    }
    return !totals.empty() && std::ranges::max(totals) > 3 * std::ranges::min(totals);
  }

  std::string operator()(const Chart::Axis& y, const CurveMaker& curve_of, Series::Shape shape,
                         std::span<const Measure> against) const {
    std::string charts;
    for (const Measure measure : against) {
      const bool logarithmic = lengths_differ_widely(measure);
      Chart chart{{measure.label, logarithmic, !logarithmic}, y};
      for (const RunSummary* run : runs) {
        std::vector<Point> points;
        for (const auto& [by, value] : curve_of(run->history)) points.push_back({by.*measure.spent, value});
        chart.series.push_back(legend.series(*run, shape, points));
      }
      charts += chart.svg();
    }
    return charts.empty() ? "" : "<div class=\"charts\">\n" + charts + "</div>\n";
  }
};

/// Each objective has charts of its own.
std::string loss_charts(const std::vector<ObjectiveGroup>& groups, const Legend& legend, const char* label,
                        const CurveMaker& curve_of, Series::Shape shape) {
  std::string html;
  for (const auto& [objective, runs] : groups)
    html += headed(objective, Plotter{runs, legend}({label, true}, curve_of, shape, measures));
  return html;
}

/// And so has each tokeniser, which may change within a run.
std::string bleu_charts(const Plotter& plot) {
  std::set<std::string> tokenizers;
  for (const RunSummary* run : plot.runs) {
    for (const History::Validation& one : run->history.validations) tokenizers.insert(one.tokenizer);
  }
  std::string html;
  for (const std::string& tokenizer : tokenizers) {
    html += plot({"validation " + bleu_heading(tokenizer)}, std::bind_front(validation_bleu, tokenizer),
                 dotted_line, std::array{in_steps, in_flops, in_seconds});
  }
  return html;
}

std::string accuracy_charts(const Plotter& plot) {
  std::string html;
  for (const auto& [label, score] : {std::pair("validation accuracy", &ValidationScores::accuracy),
                                     std::pair("validation macro-F1", &ValidationScores::macro_f1)}) {
    html +=
        plot({label}, std::bind_front(validation_score, score), dotted_line, std::array{in_steps, in_flops});
  }
  return html;
}

/// With no content it says why, or else is left out.
std::string section(std::string_view id, std::string_view heading, const std::string& content,
                    std::string_view why_not = "") {
  if (content.empty() && why_not.empty()) return "";
  return fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n{}</section>\n", id, heading,
                     content.empty() ? fmt::format("<p class=\"aside\">{}</p>\n", why_not) : content);
}

std::string count_by_state(std::span<const RunSummary> runs) {
  std::map<std::string, int> counts;
  for (const RunSummary& run : runs) ++counts[run.state()];
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, state));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string report_html(const Experiment& experiment, std::optional<double> flops) {
  const std::span<const RunSummary> runs = experiment.runs;
  const Legend legend(runs);
  const Plotter plot{list_of(runs), legend};
  const std::vector<SizeStudy> studies = size_studies(experiment);
  constexpr std::string_view no_step = "No run has taken a step.";
  const bool only_classifiers =
      std::ranges::all_of(runs, [](const RunSummary& run) { return run.data.classes > 0; });

  const bool any_scored =
      std::ranges::any_of(runs, [](const RunSummary& run) { return run.scored.has_value(); });

  const std::string top =
      fmt::format(
          "<h1>{}</h1>\n<p class=\"aside\">Runs: {}. Losses are in nats for each target token or labelled "
          "text, without label "
          "smoothing. Each BLEU names its tokeniser. Times are those of the steps alone.</p>\n",
          isolated(experiment.title), count_by_state(runs)) +
      section("answer", "The run to make", answers(studies, runs, flops)) +
      section("size", "The scaling law", law_charts(studies, legend, flops)) +
      section("runs", "Runs", table_of_runs(experiment, legend)) +
      section("seeds", "Mean and standard deviation over the seeds", table_of_seeds(runs));
  const std::string charts =
      section("validation", "Validation loss",
              loss_charts(by_objective(runs), legend, "validation loss", validation_loss, dotted_line),
              "No run has been validated.") +
      section("training", "Training loss",
              loss_charts(by_objective(runs, &RunSummary::training_objective), legend, "training loss",
                          training_loss, line),
              no_step) +
      section("accuracy", "Accuracy", accuracy_charts(plot)) +
      section("bleu", "BLEU", bleu_charts(plot),
              only_classifiers || any_scored
                  ? ""
                  : "No validation has translated; train on pairs with --valid.bleu, or give "
                    "report --translate.") +
      section("length", "BLEU by source length", bleu_by_source_length(runs, legend)) +
      section("differences", "Whether the scores differ", tables_of_bleu_differences(runs, legend)) +
      section("throughput", "Throughput",
              plot({"target tokens a second", false, true}, throughput, line, std::array{in_steps}), no_step);
  const std::string bottom =
      section("time", "Where the time went", table_of_time(runs, legend)) +
      section("samples", "Sample translations", tables_of_samples(runs, legend),
              only_classifiers ? "" : "No run has both a validation set and a model yet.");
  return page_html(experiment.title, std::string(report_style) + legend.style(),
                   fmt::format("{}<div class=\"columns\"><main>\n{}</main>\n{}</div>\n{}", top, charts,
                               legend.html(), bottom));
}

}  // namespace heddle
