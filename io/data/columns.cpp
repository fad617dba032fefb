#include "io/data/columns.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <set>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

std::string folded(const std::string& heading) { return lower_case(composed(boost::trim_copy(heading))); }

bool is_number(const std::string& column) {
  return !column.empty() && column.size() < 9 && column.find_first_not_of("0123456789") == std::string::npos;
}

/// A nested key, such as translation.en, also goes by its last part.
std::vector<size_t> columns_named(const std::string& name, const Cells& headings) {
  std::vector<size_t> whole;
  std::vector<size_t> partly;
  for (size_t i = 0; i < headings.size(); ++i) {
    if (folded(headings[i]) == folded(name)) whole.push_back(i);
    if (folded(headings[i]).ends_with('.' + folded(name))) partly.push_back(i);
  }
  return whole.empty() ? partly : whole;
}

std::string listed(const Cells& headings) {
  std::vector<std::string> items;
  for (const std::string& heading : headings) {
    items.push_back(fmt::format("{} '{}'", items.size() + 1, utf8(code_points(heading).substr(0, 30))));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

size_t find_column(const std::string& column, const Cells& headings, const std::string& file) {
  std::vector<size_t> found = columns_named(column, headings);
  if (is_number(column)) found.assign(1, std::stoul(column) - 1);
  if (found.size() == 1 && found.front() < headings.size()) return found.front();
  throw InputError("{} has {} column {}; its columns are {}", file, found.size() > 1 ? "more than one" : "no",
                   column, listed(headings));
}

bool looks_like_a_heading(const std::string& cell) {
  static const std::set<std::string> usual{"source",    "target",   "src",     "tgt",         "trg",
                                           "text",      "sentence", "segment", "translation", "original",
                                           "reference", "input",    "output",  "language"};
  std::vector<std::string> words;
  boost::split(words, folded(cell), boost::is_any_of(" _-()[]:0123456789"));
  std::erase(words, "");
  return !words.empty() && words.size() <= 3 && std::ranges::all_of(words, [](const std::string& word) {
    return usual.contains(word) || names_a_language(word);
  });
}

}  // namespace

bool names_headings(const TableForm& form) {
  return !form.source_column.empty() && !(is_number(form.source_column) && is_number(form.target_column));
}

bool is_header(const Cells& row, const TableForm& form) {
  if (!names_headings(form)) return std::ranges::count_if(row, looks_like_a_heading) >= 2;
  const auto has = [&](const std::string& column) {
    return is_number(column) || !columns_named(column, row).empty();
  };
  return has(form.source_column) && has(form.target_column);
}

Columns choose_columns(const Cells& headings, std::span<const size_t> in_use, const TableForm& form,
                       const std::string& file) {
  if (!form.source_column.empty()) {
    const Columns columns{find_column(form.source_column, headings, file),
                          find_column(form.target_column, headings, file)};
    if (columns.source != columns.target) return columns;
    throw InputError("{}: --src-column and --tgt-column both name column {}", file, columns.source + 1);
  }
  for (const auto& [source, target] : {std::pair("source", "target"), {"src", "tgt"}, {"src", "trg"}}) {
    const std::vector<size_t> sources = columns_named(source, headings);
    const std::vector<size_t> targets = columns_named(target, headings);
    if (sources.size() == 1 && targets.size() == 1) return {sources.front(), targets.front()};
  }
  if (in_use.size() == 2) return {in_use[0], in_use[1]};
  if (in_use.size() < 2) {
    throw InputError(
        "{} has no two columns; name what parts them with --delimiter, or give a file for each language as "
        "--train-src and --train-tgt",
        file);
  }
  throw InputError("{} has the columns {}; choose two with --src-column and --tgt-column", file,
                   listed(headings));
}

}  // namespace heddle
