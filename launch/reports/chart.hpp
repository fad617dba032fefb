/// A plot of lines and points, as SVG.
#pragma once

#include <string>
#include <vector>

namespace heddle {

struct Point {
  double x;
  double y;
};

struct LineStyle {
  std::string color;
  std::string dashes = "none";

  /// As SVG's attributes.
  std::string stroke() const;
};

struct Series {
  enum class Shape { line, dotted_line, dots, rings, area };

  std::string name;  ///< as text, for a tooltip
  std::string css_class;
  LineStyle style;
  Shape shape;
  std::vector<Point> points;  ///< those that are not finite are left out
  bool sets_height = true;    ///< or else it may leave the plot
};

struct Chart {
  struct Axis {
    std::string label;
    bool logarithmic = false;
    bool from_zero = false;
  };

  Axis x;
  Axis y;
  std::vector<Series> series;

  /// Empty if there is nothing to draw.
  std::string svg() const;
};

}  // namespace heddle
