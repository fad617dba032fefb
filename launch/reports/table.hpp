/// A table in HTML.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace heddle {

/// The heading and the content are HTML.
struct TableCell {
  std::string heading;
  std::string content;
  std::string css_class;
};

using Cells = std::vector<TableCell>;

/// The first row gives the headings. With no rows it is empty.
std::string table_of(std::span<const Cells> rows);

}  // namespace heddle
