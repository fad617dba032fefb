#include "launch/reports/legend.hpp"

#include "launch/reports/html.hpp"
#include "launch/reports/size_study.hpp"

namespace heddle {

namespace {

constexpr std::array colors{"#1f62c4", "#e07a00", "#1d9148", "#d1242f", "#8250df",
                            "#7a4a21", "#e058b0", "#30363d", "#9a9a00", "#00a5b8"};
constexpr std::array dashes{"none", "7 3", "1.7 2.5", "9 3 2 3"};

/// From blue through green to red, for a share from 0 to 1.
std::string color_on_scale(double share) { return fmt::format("hsl({:.0f} 80% 42%)", 250 * (1 - share)); }

LineStyle style_of(size_t color, size_t dash) {
  return {colors[color % colors.size()], dashes[dash % dashes.size()]};
}

}  // namespace

Legend::Legend(std::span<const RunSummary> runs) : runs_(runs) {
  for (size_t i = 0; i < runs.size(); ++i) styles_.push_back(style_of(i, i / colors.size()));
  if (color_by_size()) return;
  const std::vector<SeedGroup> groups = by_recipe(list_of(runs));
  const auto has_too_many = [](const SeedGroup& seeds) { return seeds.runs.size() > dashes.size(); };
  if (groups.size() == 1 || groups.size() > colors.size() || std::ranges::any_of(groups, has_too_many))
    return;
  for (size_t group = 0; group < groups.size(); ++group) {
    size_t seed = 0;
    for (const RunSummary* run : groups[group].runs) styles_[index_of(*run)] = style_of(group, seed++);
  }
}

bool Legend::color_by_size() {
  const RunList runs = list_of(runs_);
  if (!std::ranges::all_of(runs, [](const RunSummary* run) { return run->parameters.has_value(); }))
    return false;
  std::map<double, RunList> by_size;
  for (const auto& [run, size] : classes_by(runs, &RunSize::parameters)) by_size[size].push_back(run);
  if (by_size.size() < 2) return false;
  for (const auto& [size, its_runs] : by_size) {
    const double share = static_cast<double>(size_colors_.size()) / static_cast<double>(by_size.size() - 1);
    const std::string& color = size_colors_[size] = color_on_scale(share);
    for (size_t i = 0; i < its_runs.size(); ++i)
      styles_[index_of(*its_runs[i])] = {color, dashes[i % dashes.size()]};
  }
  return true;
}

std::string Legend::sizes_html() const {
  std::string keys;
  for (const auto& [size, color] : size_colors_)
    keys += fmt::format(R"(<span class="key" style="background: {}"></span>{} )", color, with_prefix(size));
  return keys.empty() ? "" : "<p class=\"sizes\">N: " + keys + "</p>\n";
}

Series Legend::series(const RunSummary& run, Series::Shape shape, std::vector<Point> points) const {
  return {run.name,          fmt::format("run r{}", index_of(run)), styles_[index_of(run)], shape,
          std::move(points), !run.is(Status::State::diverged)};
}

std::string Legend::label(const RunSummary& run) const {
  return fmt::format(R"(<svg class="swatch"><path d="M0 5h30" {}/></svg>{})", styles_[index_of(run)].stroke(),
                     isolated(run.name));
}

std::string Legend::html() const {
  std::string items;
  for (const RunSummary& run : runs_) {
    items += fmt::format(
        R"(<label class="r{}"><input type="checkbox" checked>{}{}</label>)"
        "\n",
        index_of(run), label(run),
        run.is(Status::State::diverged) ? R"(&nbsp;<span class="diverged" title="diverged">×</span>)" : "");
  }
  return "<nav>\n" + items +
         "<p class=\"aside\">Point at a run to pick it out; untick it to hide it.</p></nav>\n";
}

std::string Legend::style() const {
  std::string rules;
  for (size_t i = 0; i < runs_.size(); ++i) {
    rules += fmt::format(
        "body:has(.r{0}:hover) .run:not(.r{0}) {{ opacity: 0.12; }}\n"
        "body:has(.r{0}:hover) label.r{0} {{ background: #e1e5eb; }}\n"
        "body:has(.r{0} > :not(:checked):is(input)) .run.r{0} {{ display: none; }}\n",
        i);
  }
  return rules;
}

}  // namespace heddle
