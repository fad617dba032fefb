/// How each run of a report looks, wherever it appears.
#pragma once

#include "launch/reports/chart.hpp"
#include "launch/reports/run_summary.hpp"

namespace heddle {

class Legend {
 public:
  /// Seeds share a colour, if there are enough colours for that.
  explicit Legend(std::span<const RunSummary> runs);

  Series series(const RunSummary& run, Series::Shape shape, std::vector<Point> points) const;
  /// A sample of its line, and its name.
  std::string label(const RunSummary& run) const;

  /// A list in which pointing at a run picks it out in every chart, and a box hides it. That takes no script.
  std::string html() const;
  std::string style() const;

 private:
  size_t index_of(const RunSummary& run) const { return &run - runs_.data(); }

  std::span<const RunSummary> runs_;
  std::vector<LineStyle> styles_;
};

}  // namespace heddle
