#include "io/text/csv.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <map>
#include <set>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr size_t sample_lines = 1000;

/// So that a quote which is never closed costs one row, and not the rest of the file.
constexpr size_t most_lines_in_a_row = 100;
constexpr size_t most_lines_in_a_document = 1 << 22;

/// The rarest in prose come first.
constexpr std::array delimiters{'\t', '|', ';', ','};

bool has_cells_around_carriage_returns(const std::string& line) {
  return std::ranges::any_of(delimiters, [&](char delimiter) {
    return line.find(delimiter, line.find('\r', line.find(delimiter))) != std::string::npos;
  });
}

}  // namespace

std::string csv_cell(const std::string& given) {
  std::string text = utf8(code_points(given));
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

const std::string* LinesAhead::peek(size_t ahead) {
  for (std::string line; lines_.size() <= ahead; lines_.push_back(std::move(line))) {
    if (!reader_.next(line)) return nullptr;
  }
  return &lines_[ahead];
}

int64_t LinesAhead::take(size_t count) {
  const int64_t first = reader_.line_number() - std::ssize(lines_) + 1;
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<int64_t>(count));
  return first;
}

const std::string* LinesAhead::peek_past_blanks() {
  while (peek(0) != nullptr && is_blank_line(lines_.front())) lines_.pop_front();
  return peek(0);
}

CsvReader::CsvReader(LinesAhead lines, CsvDialect dialect)
    : lines_(std::move(lines)), dialect_(dialect), quotes_are_guessed_(!dialect.quoted) {
  // Excel's way to name the delimiter.
  if (const std::string* first = lines_.peek_past_blanks();
      first != nullptr && first->size() == 5 && first->starts_with("sep=")) {
    dialect_.delimiter = dialect_.delimiter.value_or(first->back());
    lines_.take(1);
  }
  if (!dialect_.delimiter) dialect_.delimiter = likeliest_delimiter();
  if (delimiter() != '\t' && delimiter() != no_delimiter) dialect_.quoted = dialect_.quoted.value_or(true);
  refuse_carriage_returns();
}

bool CsvReader::next(TableRow& row) {
  const std::string* line = lines_.peek_past_blanks();
  if (line == nullptr) return false;
  if (!dialect_.quoted && line->find('"') != std::string::npos) dialect_.quoted = quotes_enclose_cells();
  Parsed parsed = parse(0, *dialect_.delimiter, dialect_.quoted.value_or(false));
  if (joins_whole_rows(parsed, 0)) parsed = parse(0, delimiter(), false);
  if (parsed.lines == 1 && parsed.row.flaw.empty()) width_ = parsed.row.cells.size();
  row = std::move(parsed.row);
  row.line = lines_.take(parsed.lines);
  if (parsed.lines > 1 && !dialect_.has_documents && !std::exchange(has_joined_lines_, true)) {
    note(
        "{}:{}: quotes join {} lines into one row, and may do so again; if they are text, give --quoted "
        "false",
        lines_.name(), row.line, parsed.lines);
  }
  return true;
}

CsvReader::Parsed CsvReader::parse(size_t ahead, char delimiter, bool quoted) {
  const size_t most_lines = dialect_.has_documents ? most_lines_in_a_document : most_lines_in_a_row;
  Parsed parsed;
  const auto flawed = [&](const char* flaw) { return Parsed{{0, {*lines_.peek(ahead)}, flaw}, 1, false}; };
  const auto unpadded = [&](std::string_view text) {
    return delimiter == ' ' ? text : text.substr(std::min(text.size(), text.find_first_not_of(' ')));
  };
  for (std::string_view rest = *lines_.peek(ahead);; rest.remove_prefix(1)) {
    std::string& cell = parsed.row.cells.emplace_back();
    parsed.enclosed.push_back(quoted && unpadded(rest).starts_with('"'));
    if (parsed.enclosed.back()) {
      for (rest = unpadded(rest).substr(1);;) {
        const size_t quote = rest.find('"');
        cell += rest.substr(0, quote);
        if (quote == std::string::npos) {
          const std::string* more = parsed.lines < most_lines ? lines_.peek(ahead + parsed.lines++) : nullptr;
          if (more == nullptr) return flawed("a quote opens a cell and is never closed");
          cell += '\n';
          rest = *more;
        } else if (rest.remove_prefix(quote + 1); rest.starts_with('"')) {
          cell += '"';
          rest.remove_prefix(1);
        } else {
          break;
        }
      }
      rest = unpadded(rest);
      if (!rest.empty() && rest.front() != delimiter)
        return flawed("a quoted cell goes on after its closing quote");
    } else {
      cell = rest.substr(0, rest.find(delimiter));
      rest.remove_prefix(cell.size());
      parsed.strict &= cell.find('"') == std::string::npos;
    }
    if (rest.empty()) return parsed;
  }
}

std::vector<CsvReader::Parsed> CsvReader::sample(char delimiter, bool quoted) {
  std::vector<Parsed> rows;
  for (size_t ahead = 0; ahead < sample_lines && lines_.peek(ahead) != nullptr; ahead += rows.back().lines) {
    rows.push_back(parse(ahead, delimiter, quoted));
  }
  return rows;
}

/// The one that cuts the most rows into equally many cells. Of equals, the rarest in prose.
char CsvReader::likeliest_delimiter() {
  return *std::ranges::max_element(delimiters, {}, [&](char delimiter) {
    std::map<size_t, size_t> lines_of_width;
    size_t most = 0;
    for (const Parsed& parsed : sample(delimiter, dialect_.quoted.value_or(delimiter != '\t'))) {
      const size_t width = parsed.row.cells.size();
      if (width > 1) most = std::max(most, lines_of_width[width] += parsed.lines);
    }
    return most;
  });
}

/// Spreadsheets quote the cells of a TSV file, and cut and paste do not.
bool CsvReader::quotes_enclose_cells() {
  const std::vector<Parsed> rows = sample(delimiter(), true);
  const auto one_line = std::ranges::find(rows, 1U, &Parsed::lines);
  if (width_ == 0 && one_line != rows.end()) width_ = one_line->row.cells.size();
  bool enclose = !quotes_only_some_cells(rows);
  for (size_t ahead = 0; const Parsed& parsed : rows) {
    enclose = enclose && parsed.strict && !joins_whole_rows(parsed, ahead);
    ahead += parsed.lines;
  }
  note("{}: its quotes {}; if not, give --quoted {}", lines_.name(), enclose ? "enclose cells" : "are text",
       !enclose);
  return enclose;
}

/// A spreadsheet quotes the cells that need it, or all of a column. Speech is in quotes for neither reason.
bool CsvReader::quotes_only_some_cells(const std::vector<Parsed>& rows) {
  std::set<size_t> quoted_without_need;
  std::set<size_t> bare;
  for (const Parsed& parsed : rows) {
    for (size_t column = 0; column < parsed.enclosed.size(); ++column) {
      const std::string& cell = parsed.row.cells[column];
      if (cell.find_first_of("\"\t\n") != std::string::npos) return false;
      if (parsed.enclosed[column] && cell.find_first_of(",;") == std::string::npos)
        quoted_without_need.insert(column);
      if (!parsed.enclosed[column] && cell.find_first_not_of(" 0123456789.-") != std::string::npos)
        bare.insert(column);
    }
  }
  return std::ranges::any_of(bare, [&](size_t column) { return quoted_without_need.contains(column); });
}

/// Whether each line that the quotes have joined has the cells of a row by itself. It is then a quotation
/// that runs over several rows. Commas and semicolons are too common in prose to tell that.
bool CsvReader::joins_whole_rows(const Parsed& parsed, size_t ahead) {
  if (parsed.lines == 1 || !quotes_are_guessed_ || (delimiter() != '\t' && delimiter() != '|')) return false;
  for (size_t i = 0; i < parsed.lines; ++i) {
    const std::string& line = *lines_.peek(ahead + i);
    if (is_blank_line(line)) continue;
    const size_t cells = std::ranges::count(line, delimiter()) + 1;
    const bool is_indented = dialect_.has_documents && line.starts_with('\t');
    if (cells < std::max<size_t>(2, width_) || is_indented) return false;
  }
  return true;
}

/// The reader has taken CR for text because the file also has an LF, in a cell or at its end.
void CsvReader::refuse_carriage_returns() {
  if (lines_.peek(0) == nullptr || lines_.peek(0)->find('\r') == std::string::npos) return;
  const std::string& line = *lines_.peek(0);
  const bool next_row_opens_a_cell =
      line.find("\r\"") != std::string::npos && std::ranges::count(line, '"') % 2 == 1;
  if (!next_row_opens_a_cell && (!has_cells_around_carriage_returns(line) || first_rows_are_alike())) return;
  throw InputError("{} has rows that end in CR alone, and also an LF; convert it with tr '\\r' '\\n'",
                   lines_.name());
}

bool CsvReader::first_rows_are_alike() {
  const bool quoted = dialect_.quoted.value_or(false);
  const Parsed first = parse(0, delimiter(), quoted);
  return first.row.cells.size() > 1 && lines_.peek(first.lines) != nullptr &&
         parse(first.lines, delimiter(), quoted).row.cells.size() == first.row.cells.size();
}

}  // namespace heddle
