#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

#include "io/scoring/language.hpp"
#include "launch/reports/html.hpp"
#include "launch/reports/report_sections.hpp"
#include "launch/reports/table.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

constexpr const char* no_value = "–";

/// Pointing at it shows the parts.
std::string parameters_of(const RunSummary& run) {
  if (!run.parameters) return no_value;
  const ParameterCounts& counts = *run.parameters;
  return fmt::format(R"(<span title="{}: encoder {}, decoder {}, embedding {}">{}</span>)", counts.all(),
                     counts.encoder, counts.decoder, counts.embedding,
                     with_prefix(static_cast<double>(counts.all())));
}

Cells row_of_run(const RunSummary& run, std::span<const std::string> varied,
                 const std::set<std::string>& tokenizers, bool with_initial, bool classifies,
                 const Legend& legend) {
  Cells row{{"run", legend.label(run), "text"}, {"status", run.state(), "text " + run.state()}};
  for (const std::string& key : varied) {
    row.push_back({boost::replace_all_copy(escaped(key), ".", ".<wbr>"),
                   run.settings.contains(key) ? escaped(run.settings.at(key)) : no_value});
  }
  if (with_initial) {
    const std::optional<ValidationScores>& initial = run.history.initial;
    row.push_back({"initial valid_nll", rounded(initial ? initial->nll : NAN, 4)});
  }
  const TrainingCost& spent = run.history.total;
  row.insert(row.end(), {{"best valid_nll", rounded(run.best_nll(), 4)},
                         {"last valid_nll", rounded(run.last_nll(), 4)}});
  if (classifies) {
    const Scores scores = run.scores();
    row.insert(row.end(),
               {{"accuracy", rounded(scores.accuracy, 4)}, {"macro-F1", rounded(scores.macro_f1, 4)}});
  } else {
    row.push_back({"perplexity", rounded(std::exp(run.best_nll().value_or(NAN)), 2)});
  }
  for (const std::string& tokenizer : tokenizers)
    row.push_back({escaped(bleu_heading(tokenizer)), rounded(bleu_by(run, tokenizer), 2)});
  row.insert(row.end(), {{"parameters", parameters_of(run)},
                         {"steps", rounded(spent.steps, 0)},
                         {"target tokens", with_prefix(spent.tokens)},
                         {"FLOPs", with_prefix(spent.flops)},
                         {"time", duration(spent.seconds)},
                         {"epochs", rounded(run.history.epochs, 2)}});
  return row;
}

struct TimePart {
  const char* name;
  double TimeSpent::*seconds;
  const char* color;
};

constexpr std::array<TimePart, 5> time_parts{{{"computing", &TimeSpent::compute, "#8fb4e3"},
                                              {"tensor wait", &TimeSpent::tensor_wait, "#e07a00"},
                                              {"pipeline wait", &TimeSpent::pipeline_wait, "#8250df"},
                                              {"data wait", &TimeSpent::data_wait, "#1d9148"},
                                              {"input wait", &TimeSpent::input_wait, "#d1242f"}}};

Cells row_of_time(const RunSummary& run, const Legend& legend) {
  const History& history = run.history;
  const TrainingCost& spent = history.total;
  const std::optional<Layout>& layout = run.layout;
  Cells row{{"run", legend.label(run), "text"},
            {"data × pipeline × tensor",
             layout ? fmt::format("{} × {} × {}", layout->data, layout->pipeline, layout->tensor) : no_value},
            {"target tokens/s", with_prefix(spent.tokens / spent.seconds)},
            {"FLOP/s", with_prefix(spent.flops / spent.seconds)},
            {"peak GB", rounded(gigabytes(history.peak_bytes), 2)}};
  std::string bar;
  for (const auto& [name, seconds, color] : time_parts) {
    const double percent = 100 * history.time.*seconds / spent.seconds;
    bar += fmt::format(R"(<div style="width: {:.2f}%; background: {}"></div>)", percent, color);
    row.push_back({fmt::format(R"(<span class="key" style="background: {}"></span>{})", color, name),
                   rounded(percent, 1) + '%'});
  }
  row.push_back({"", R"(<div class="bar">)" + bar + "</div>"});
  return row;
}

Cells row_of_seeds(const SeedGroup& seeds, const std::set<std::string>& tokenizers, bool classifies) {
  SeedMeans means = seeds.means();
  Cells row{{"runs", isolated(seeds.name()), "prose"},
            {"seeds done", std::to_string(means.nll.count)},
            {"best valid_nll", rounded(means.nll, 4)}};
  for (const std::string& tokenizer : tokenizers)
    row.push_back({escaped(bleu_heading(tokenizer)), rounded(means.bleu[tokenizer], 2)});
  if (classifies)
    row.insert(row.end(),
               {{"accuracy", rounded(means.accuracy, 4)}, {"macro-F1", rounded(means.macro_f1, 4)}});
  return row;
}

Cells row_of_text(std::string label, const std::string& text, const std::string& language) {
  return {{"", std::move(label), "text"}, {"", isolated(text, language), "prose"}};
}

/// What the run has recorded, or else what its samples tell.
std::string language_of(const std::string& recorded, std::span<const std::string> samples) {
  return recorded.empty() ? language_by_script(samples) : recorded;
}

}  // namespace

std::string table_of_runs(const Experiment& experiment, const Legend& legend) {
  std::string html;
  for (const auto& [objective, runs] : by_objective(experiment.runs)) {
    const std::set<std::string> tokenizers = tokenizers_of(runs);
    const bool with_initial =
        std::ranges::any_of(runs, [](const RunSummary* run) { return run->history.initial.has_value(); });
    const bool classifies = has_classifiers(runs);
    std::vector<Cells> rows;
    for (const RunSummary* run : runs)
      rows.push_back(row_of_run(*run, experiment.varied, tokenizers, with_initial, classifies, legend));
    html += headed(objective, table_of(rows));
  }
  std::map<std::string, std::vector<std::string>> names_by_cause;
  for (const RunSummary& run : experiment.runs) {
    if (run.status && !run.status->cause.empty())
      names_by_cause[run.status->cause].push_back(isolated(run.name));
  }
  for (const auto& [cause, names] : names_by_cause) {
    html += fmt::format("<p class=\"aside\">{}: {}</p>\n", fmt::join(names, ", "), escaped(cause));
  }
  return html;
}

std::string table_of_seeds(std::span<const RunSummary> runs) {
  std::string html;
  for (const auto& [objective, comparable] : by_objective(runs)) {
    const std::set<std::string> tokenizers = tokenizers_of(comparable);
    const bool classifies = has_classifiers(comparable);
    std::vector<Cells> rows;
    for (const SeedGroup& seeds : by_recipe(comparable)) {
      if (seeds.runs.size() > 1) rows.push_back(row_of_seeds(seeds, tokenizers, classifies));
    }
    html += headed(objective, table_of(rows));
  }
  return html;
}

std::string table_of_time(std::span<const RunSummary> runs, const Legend& legend) {
  std::vector<Cells> rows;
  for (const RunSummary& run : runs) {
    if (run.history.total.seconds > 0) rows.push_back(row_of_time(run, legend));
  }
  return table_of(rows);
}

std::string tables_of_samples(std::span<const RunSummary> runs, const Legend& legend) {
  struct Translated {
    std::string source;  ///< as HTML
    std::vector<Cells> rows;
  };
  std::vector<Translated> samples;
  std::map<std::pair<std::string, std::string>, size_t> places;  // by source and reference
  for (const RunSummary& run : runs) {
    const DataOverview& data = run.data;
    const std::string from = language_of(data.source_language, data.sources);
    const std::string into = language_of(data.reference_language, data.references);
    for (size_t i = 0; i < std::min(run.translations.size(), data.sources.size()); ++i) {
      const auto [place, is_new] = places.try_emplace({data.sources[i], data.references[i]}, samples.size());
      if (is_new)
        samples.push_back(
            {isolated(data.sources[i], from), {row_of_text("reference", data.references[i], into)}});
      samples[place->second].rows.push_back(row_of_text(legend.label(run), run.translations[i], into));
    }
  }
  std::string html;
  for (const auto& [source, rows] : samples) html += fmt::format("<h3>{}</h3>\n{}", source, table_of(rows));
  return html;
}

}  // namespace heddle
