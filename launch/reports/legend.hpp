/// How each run of a report looks, wherever it appears.
#pragma once

#include "launch/reports/chart.hpp"
#include "launch/reports/run_summary.hpp"

namespace heddle {

class Legend {
 public:
  /// If the runs have several sizes, the colour follows the size. Otherwise seeds share one, if there are
  /// enough.
  explicit Legend(std::span<const RunSummary> runs);

  Series series(const RunSummary& run, Series::Shape shape, std::vector<Point> points) const;
  const std::string& color_of(const RunSummary& run) const { return styles_[index_of(run)].color; }
  /// A sample of its line, and its name.
  std::string label(const RunSummary& run) const;

  /// A list in which pointing at a run picks it out in every chart, and a box hides it. That takes no script.
  std::string html() const;
  std::string style() const;
  /// Which size has which colour, if colours follow sizes.
  std::string sizes_html() const;

 private:
  size_t index_of(const RunSummary& run) const { return &run - runs_.data(); }

  bool color_by_size();

  std::map<double, std::string> size_colors_;
  std::span<const RunSummary> runs_;
  std::vector<LineStyle> styles_;
};

}  // namespace heddle
