/// Tables for a terminal.
#pragma once

#include <fmt/format.h>

#include <span>

#include "io/text/unicode.hpp"

namespace heddle {

using Cells = std::vector<std::string>;

/// The first and the last column are set to the left, and the others to the right.
inline std::string aligned(std::span<const Cells> rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], code_points(row[i]).size());
  }
  std::string text;
  for (const Cells& row : rows) {
    text += fmt::format("{:<{}}", row.front(), widths.front());
    for (size_t i = 1; i + 1 < row.size(); ++i) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += "  " + row.back() + '\n';
  }
  return text;
}

}  // namespace heddle
