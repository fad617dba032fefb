/// Reads CSV and TSV in the dialects that spreadsheets save, and escapes cells for writing.
#pragma once

#include <deque>

#include "io/text/line_reader.hpp"

namespace heddle {

/// Quoted where needed. A cell that begins like a formula gets an apostrophe, lest a spreadsheet run it.
std::string csv_cell(const std::string& given);

struct TableRow {
  std::int64_t line = 0;  ///< on which it begins
  std::vector<std::string> cells;
  std::string flaw;  ///< if there is one, the only cell is that line
};

/// Lines that can be looked at before they are taken.
class LinesAhead {
 public:
  explicit LinesAhead(LineReader reader) : reader_(std::move(reader)) {}

  const std::string& name() const { return reader_.name(); }

  /// The line so many after the next, or null past the end.
  const std::string* peek(size_t ahead);
  /// Drops lines that were looked at, and returns the number of the first.
  std::int64_t take(size_t count);
  /// Drops blank lines, and gives the next other one as `peek` does.
  const std::string* peek_past_blanks();

 private:
  LineReader reader_;
  std::deque<std::string> lines_;
};

/// That of a table of one column.
constexpr char no_delimiter = '\n';

/// Whatever is not set is detected from the text.
struct CsvDialect {
  std::optional<char> delimiter;
  std::optional<bool> quoted;  ///< whether quotes enclose cells, as in RFC 4180, or are text
  bool has_documents = false;  ///< whose cells may have any number of lines
};

class CsvReader {
 public:
  CsvReader(LinesAhead lines, CsvDialect dialect);

  /// Blank lines make no rows. A line end inside a cell is LF. False at the end.
  bool next(TableRow& row);

  char delimiter() const { return *dialect_.delimiter; }

 private:
  struct Parsed {
    TableRow row;
    size_t lines = 1;
    bool strict = true;               ///< whether every quote was where a spreadsheet would put one
    std::vector<bool> enclosed = {};  ///< for each cell, whether it was in quotes
  };

  Parsed parse(size_t ahead, char delimiter, bool quoted);
  std::vector<Parsed> sample(char delimiter, bool quoted);
  char likeliest_delimiter();
  bool quotes_enclose_cells();
  static bool quotes_only_some_cells(const std::vector<Parsed>& rows);
  bool joins_whole_rows(const Parsed& parsed, size_t ahead);
  void refuse_carriage_returns();
  bool first_rows_are_alike();

  LinesAhead lines_;
  CsvDialect dialect_;
  bool quotes_are_guessed_;
  size_t width_ = 0;  ///< of the latest row of one line
  bool has_joined_lines_ = false;
};

}  // namespace heddle
