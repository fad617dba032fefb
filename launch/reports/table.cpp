#include "launch/reports/table.hpp"

#include <fmt/format.h>

namespace heddle {

std::string table_of(std::span<const Cells> rows) {
  if (rows.empty()) return "";
  std::string html = R"(<div class="scrolls"><table><thead><tr>)";
  for (const TableCell& cell : rows.front())
    html += fmt::format(R"(<th class="{}">{}</th>)", cell.css_class.empty() ? "" : "text", cell.heading);
  html += "</tr></thead><tbody>\n";
  for (const Cells& row : rows) {
    html += "<tr>";
    for (const TableCell& cell : row)
      html += fmt::format(R"(<td class="{}">{}</td>)", cell.css_class, cell.content);
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

}  // namespace heddle
