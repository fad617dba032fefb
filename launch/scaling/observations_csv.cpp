#include "launch/scaling/observations_csv.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <regex>

#include "io/text/csv.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

std::vector<Observation> read_observations(const std::filesystem::path& path, const std::string& encoding) {
  CsvReader reader(LinesAhead(LineReader(path, encoding)), {});
  TableRow row;
  if (!reader.next(row)) throw InputError("{} is empty", path.string());
  std::vector<std::string> headings = row.cells;
  for (std::string& heading : headings) heading = boost::to_lower_copy(boost::trim_copy(heading));
  const auto has = [&](const char* name) { return std::ranges::count(headings, name) == 1; };
  if (!has("parameters") || !has("loss") || (!has("tokens") && !has("flops"))) {
    throw InputError(
        "{} needs one column each of parameters, loss, and tokens or flops, but has {}; for a sweep, give "
        "its folder",
        path.string(), fmt::join(row.cells, ", "));
  }

  const auto number = [&](const char* name) {
    const size_t column = std::ranges::find(headings, name) - headings.begin();
    std::string cell = column < row.cells.size() ? boost::trim_copy(row.cells[column]) : "";
    if (name != std::string_view("loss") && std::regex_match(cell, std::regex(R"(\d{1,3}([.,]\d{3})+)"))) {
      throw InputError("{}:{}: {} is '{}'; write it without separators of thousands", path.string(), row.line,
                       name, cell);
    }
    // A spreadsheet separates by semicolons where its decimal mark is a comma.
    if (reader.delimiter() == ';') std::ranges::replace(cell, ',', '.');
    double value = 0;
    const char* const end = std::from_chars(cell.data(), cell.data() + cell.size(), value).ptr;
    if (end == cell.data() + cell.size() && value > 0 && value < 1e100) return value;
    throw InputError("{}:{}: {} is '{}', and must be a positive number", path.string(), row.line, name, cell);
  };
  std::vector<Observation> points;
  while (reader.next(row)) {
    if (!row.flaw.empty()) throw InputError("{}:{}: {}", path.string(), row.line, row.flaw);
    if (std::ranges::all_of(row.cells, &std::string::empty)) continue;
    const double parameters = number("parameters");
    const double tokens = has("tokens") ? number("tokens") : number("flops") / (6 * parameters);
    points.push_back(
        {{parameters, tokens}, has("flops") ? number("flops") : 6 * parameters * tokens, number("loss")});
  }
  return points;
}

}  // namespace heddle
