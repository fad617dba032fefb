/// How each run of a report looks, wherever it appears.
#pragma once

#include "launch/reports/chart.hpp"
#include "launch/reports/trial.hpp"

namespace heddle {

class Legend {
 public:
  /// Seeds share a colour, if there are enough colours for that.
  explicit Legend(std::span<const Trial> trials);

  Series series(const Trial& trial, Series::Shape shape, std::vector<Point> points) const;
  /// A piece of its line, and its name.
  std::string label(const Trial& trial) const;

  /// A list in which pointing at a run picks it out in every chart, and a box hides it. That takes no script.
  std::string html() const;
  std::string style() const;

 private:
  size_t index_of(const Trial& trial) const { return &trial - trials_.data(); }

  std::span<const Trial> trials_;
  std::vector<Pen> pens_;
};

}  // namespace heddle
