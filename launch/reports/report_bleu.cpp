#include <fmt/ranges.h>

#include "io/scoring/bootstrap.hpp"
#include "launch/reports/html.hpp"
#include "launch/reports/report_sections.hpp"
#include "launch/reports/table.hpp"

namespace heddle {

namespace {

/// Scores compare only on one validation set, and with one tokeniser. In the order of their first runs.
std::vector<RunList> by_validation_set(std::span<const RunSummary> runs) {
  std::vector<RunList> groups;
  for (const RunSummary& run : runs) {
    if (!run.scored) continue;
    const auto basis = [](const ScoredLines& lines) {
      return std::tie(lines.references, lines.source_lengths, lines.tokenizer);
    };
    const auto group = std::ranges::find_if(
        groups, [&](const RunList& one) { return basis(*one.front()->scored) == basis(*run.scored); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&run);
  }
  return groups;
}

std::string aside(const std::string& html) { return "<p class=\"aside\">" + html + "</p>\n"; }

/// Those that could have been scored.
std::string runs_left_out(std::span<const RunSummary> runs) {
  std::vector<std::string> names;
  for (const RunSummary& run : runs) {
    if (!run.scored && run.kind == ModelKind::encoder_decoder && !run.data.sources.empty())
      names.push_back(isolated(run.name));
  }
  if (names.empty()) return "";
  return aside(
      fmt::format("These have no scored translations at their last validation, which report --translate can "
                  "make up for: {}.",
                  fmt::join(names, ", ")));
}

std::string heading_of(const RunSummary& first) {
  return fmt::format("{} on the {} validation lines of {}", bleu_heading(first.scored->tokenizer),
                     first.scored->counts.size(), first.name);
}

TableCell cell_of(const LengthBucket& bucket) {
  const std::string lengths = bucket.shortest == bucket.longest
                                  ? std::to_string(bucket.longest)
                                  : fmt::format("{}–{}", bucket.shortest, bucket.longest);
  return {fmt::format("{}<br>{} line{}", lengths, bucket.lines, bucket.lines == 1 ? "" : "s"),
          rounded(bucket.bleu, 2)};
}

/// From the best run down. Of many runs, only the best is compared with the others.
std::string table_of_differences(const RunList& runs, const Legend& legend) {
  constexpr size_t most_for_all_pairs = 5;
  constexpr size_t fewest_lines = 20;
  if (runs.size() > 1 && runs.front()->scored->counts.size() < fewest_lines)
    return aside(fmt::format("The test needs at least {} lines.", fewest_lines));
  const auto label = [&](const RunSummary* run) {
    return legend.label(*run) + " (" + escaped(run->scored->made_by) + ')';
  };
  std::vector<std::pair<const RunSummary*, ResampledBleu>> ranked;
  for (const RunSummary* run : runs) ranked.emplace_back(run, ResampledBleu(run->scored->counts));
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& one) { return one.second.score; });
  std::vector<Cells> rows;
  for (size_t i = 0; i < (runs.size() <= most_for_all_pairs ? runs.size() : 1); ++i) {
    for (size_t j = i + 1; j < runs.size(); ++j) {
      const BleuDifference test(ranked[i].second, ranked[j].second);
      rows.push_back({{"run", label(ranked[i].first), "text"},
                      {"against", label(ranked[j].first), "text"},
                      {"difference", rounded(test.difference, 2)},
                      {"95% interval", rounded(test.low, 2) + " to " + rounded(test.high, 2)},
                      {"p", rounded(test.p_value, 3)},
                      {"p &lt; 0.05", test.p_value < 0.05 ? "yes" : "no"}});
    }
  }
  return table_of(rows);
}

}  // namespace

std::string bleu_by_source_length(std::span<const RunSummary> runs, const Legend& legend) {
  std::string html;
  for (const RunList& group : by_validation_set(runs)) {
    const ScoredLines& first = *group.front()->scored;
    Chart chart{{first.length_unit + " in the source"},
                {"validation " + bleu_heading(first.tokenizer), false, true}};
    std::vector<Cells> rows;
    for (const RunSummary* run : group) {
      Cells& row = rows.emplace_back(Cells{{chart.x.label, legend.label(*run), "text"}});
      std::vector<Point> points;
      for (const LengthBucket& bucket : bleu_by_length(*run->scored)) {
        row.push_back(cell_of(bucket));
        points.push_back({bucket.mean_length, bucket.bleu});
      }
      row.push_back({"all", rounded(bleu_of(run->scored->counts).score, 2)});
      row.push_back({"translated with", escaped(run->scored->made_by), "text"});
      chart.series.push_back(legend.series(*run, Series::Shape::dotted_line, points));
    }
    html += headed(heading_of(*group.front()),
                   "<div class=\"charts\">\n" + chart.svg() + "</div>\n" + table_of(rows));
  }
  return html.empty() ? html : html + runs_left_out(runs);
}

std::string tables_of_bleu_differences(std::span<const RunSummary> runs, const Legend& legend) {
  std::string html;
  for (const RunList& group : by_validation_set(runs))
    html += headed(heading_of(*group.front()), table_of_differences(group, legend));
  if (html.empty()) return html;
  return aside(fmt::format(
             "A paired bootstrap test, with {} resamples of the lines. A small p says that other lines of "
             "this kind would rank the two the same way. It does not say that another seed would.",
             ResampledBleu::resamples)) +
         html;
}

}  // namespace heddle
