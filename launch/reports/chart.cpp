#include "launch/reports/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "launch/reports/html.hpp"

namespace heddle {

namespace {

using enum Series::Shape;

constexpr Point canvas{560, 380};
constexpr Point corner{68, 10};  ///< of the plot
constexpr Point plot_size{472, 320};
constexpr size_t most_ticks = 8;

/// From an axis's values to its share of the plot.
class Scale {
 public:
  Scale(const Chart::Axis& axis, std::span<const double> values) : logarithmic_(axis.logarithmic) {
    low_ = axis.from_zero ? 0 : warped(std::ranges::min(values));
    high_ = warped(std::ranges::max(values));
    const double margin = 0.03 * std::max(high_ - low_, 0.2 * (logarithmic_ ? 0.1
                                                               : high_ == 0 ? 1
                                                                            : std::abs(high_)));
    if (!axis.from_zero) low_ -= margin;
    high_ += margin;
  }

  double share(double value) const {
    return std::clamp((warped(value) - low_) / (high_ - low_), -10.0, 10.0);
  }

  /// The densest round numbers that leave room for their labels.
  std::vector<double> ticks() const {
    const double low = logarithmic_ ? std::pow(10, low_) : low_;
    const double high = logarithmic_ ? std::pow(10, high_) : high_;
    if (logarithmic_ && high > 8 * low) {
      std::vector<double> all = powers({1, 2, 5}, 1);
      for (int stride = 1; all.size() > most_ticks; ++stride) all = powers({1}, stride);
      return all;
    }
    // Labels have three digits.
    const double finest = std::max((high - low) / most_ticks, std::pow(10, std::floor(std::log10(high)) - 2));
    const double unit = std::pow(10, std::floor(std::log10(finest)));
    const double step = unit * (finest <= unit ? 1 : finest <= 2 * unit ? 2 : finest <= 5 * unit ? 5 : 10);
    std::vector<double> all;
    for (double count = std::ceil(low / step); count * step <= high; ++count)
      all.push_back(count * step + 0.0);
    return all;
  }

 private:
  double warped(double value) const { return logarithmic_ ? std::log10(value) : value; }

  std::vector<double> powers(std::initializer_list<double> digits, int stride) const {
    std::vector<double> all;
    for (double power = std::floor(low_); power <= high_; power += stride) {
      for (const double digit : digits) {
        const double value = digit * std::pow(10, power);
        if (share(value) >= 0 && share(value) <= 1) all.push_back(value);
      }
    }
    return all;
  }

  bool logarithmic_;
  double low_;
  double high_;
};

std::string axes_of(const Chart& chart, const Scale& across, const Scale& up) {
  std::string grid;
  std::string labels;
  for (const double tick : across.ticks()) {
    const double x = corner.x + plot_size.x * across.share(tick);
    grid += fmt::format("M{:.1f} {}v{}", x, corner.y, plot_size.y);
    labels += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", x, corner.y + plot_size.y + 18,
                          with_prefix(tick));
  }
  for (const double tick : up.ticks()) {
    const double y = corner.y + plot_size.y * (1 - up.share(tick));
    grid += fmt::format("M{} {:.1f}h{}", corner.x, y, plot_size.x);
    labels += fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{}</text>)", corner.x - 6, y + 4,
                          with_prefix(tick));
  }
  const auto title = [](const Chart::Axis& axis) {
    return escaped(axis.label) + (axis.logarithmic ? " (log)" : "");
  };
  return fmt::format(
      R"svg(<path d="{}" stroke="#e1e5eb"/><rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#9aa3b0"/>
<g text-anchor="middle" fill="#1c2430">{}<text x="{}" y="{}">{}</text><text transform="translate(17 {}) rotate(-90)">{}</text></g>
)svg",
      grid, corner.x, corner.y, plot_size.x, plot_size.y, labels, corner.x + plot_size.x / 2, canvas.y - 10,
      title(chart.x), corner.y + plot_size.y / 2, title(chart.y));
}

std::string drawing_of(const Series& series, const Scale& across, const Scale& up) {
  constexpr size_t most_dots_on_a_line = 25;
  const Series::Shape shape = series.shape;
  const std::string& color = series.style.color;
  std::string path;
  std::string marks;
  for (const Point point : series.points) {
    const Point at{plot_size.x * across.share(point.x), plot_size.y * (1 - up.share(point.y))};
    path += fmt::format("{:.1f},{:.1f} ", at.x, at.y);
    marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", at.x, at.y,
                         shape == dots || shape == rings ? 4.5 : 2.2);
  }
  std::string drawn;
  if (shape == area) drawn = fmt::format(R"(<polygon points="{}" fill="{}" opacity="0.2"/>)", path, color);
  if (shape == line || shape == dotted_line)
    drawn = fmt::format(R"(<polyline points="{}" fill="none" {}/>)", path, series.style.stroke());
  const size_t most_marks = shape == line || shape == area ? 1
                            : shape == dotted_line         ? most_dots_on_a_line
                                                           : SIZE_MAX;
  if (series.points.size() <= most_marks) {
    drawn += fmt::format(R"(<g fill="{}" stroke="{}">{}</g>)", shape == rings ? "none" : color, color, marks);
  }
  return fmt::format("<g class=\"{}\"><title>{}</title>{}</g>\n", series.css_class, escaped(series.name),
                     drawn);
}

}  // namespace

std::string LineStyle::stroke() const {
  return fmt::format(R"(stroke="{}" stroke-width="1.7" stroke-dasharray="{}")", color, dashes);
}

std::string Chart::svg() const {
  const auto suits = [](const Axis& axis, double value) {
    return std::isfinite(value) && (!axis.logarithmic || value > 0);
  };
  std::vector<Series> shown = series;
  for (Series& one : shown)
    std::erase_if(one.points, [&](Point at) { return !suits(x, at.x) || !suits(y, at.y); });
  std::erase_if(shown, [](const Series& one) { return one.points.empty(); });
  if (shown.empty()) return "";

  const bool all_set_height = std::ranges::none_of(shown, &Series::sets_height);
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Series& one : shown) {
    for (const Point point : one.points) {
      xs.push_back(point.x);
      if (one.sets_height || all_set_height) ys.push_back(point.y);
    }
  }
  const Scale across(x, xs);
  const Scale up(y, ys);
  std::string drawings;
  for (const Series& one : shown) drawings += drawing_of(one, across, up);
  // The inner element cuts off what leaves the plot.
  return fmt::format(
      R"(<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{} against {}" font-family="system-ui, sans-serif" font-size="14">
<rect width="100%" height="100%" fill="#fff"/>{}<svg x="{}" y="{}" width="{}" height="{}">
{}</svg></svg>
)",
      canvas.x, canvas.y, escaped(y.label), escaped(x.label), axes_of(*this, across, up), corner.x, corner.y,
      plot_size.x, plot_size.y, drawings);
}

}  // namespace heddle
