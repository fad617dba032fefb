#include "launch/outputs/text_table.hpp"

#include <unicode/uchar.h>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// A terminal's columns: two for a wide character, and none for one that joins the character before.
size_t display_width(std::string_view text) {
  size_t width = 0;
  for (const char32_t letter : code_points(composed(text))) {
    const auto code = static_cast<UChar32>(letter);
    if ((U_MASK(u_charType(code)) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK)) != 0) continue;
    const int32_t kind = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
    width += kind == U_EA_WIDE || kind == U_EA_FULLWIDTH ? 2 : 1;
  }
  return width;
}

}  // namespace

std::string aligned(std::span<const Cells> rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  std::string text;
  for (const Cells& row : rows) {
    const auto padding = [&](size_t i) { return std::string(widths[i] - display_width(row[i]), ' '); };
    text += row.front() + padding(0);
    for (size_t i = 1; i + 1 < row.size(); ++i) text += "  " + padding(i) + row[i];
    text += "  " + row.back() + '\n';
  }
  return text;
}

}  // namespace heddle
