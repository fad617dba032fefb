/// One file of pairs: CSV, TSV, JSON Lines or TMX.
#pragma once

#include <set>

#include "io/data/input_pair.hpp"
#include "io/text/csv.hpp"

namespace heddle {

/// Each is a heading, a JSON key or a number from 1, or else empty, to be found by the usual headings.
struct LabelledColumns {
  std::string text;
  std::string second_text;
  std::string label;
};

/// How to read a table. Whatever is not set is detected from the text, and a note says what was found.
struct TableForm {
  std::string source_column;  ///< a heading, a JSON key, a language or a number from 1; both or neither
  std::string target_column;
  std::optional<bool> header;
  CsvDialect dialect;
  bool one_column = false;  ///< is named as both
  /// The headings of the two columns, in each table that was read in this form or in a copy of it.
  std::shared_ptr<std::set<std::pair<std::string, std::string>>> directions =
      std::make_shared<decltype(directions)::element_type>();
  std::optional<LabelledColumns> labelled = {};  ///< in place of a source's and a target's column
};

/// A file that may be a table, as its name or its first lines tell. Only one of the last three methods may be
/// called, and once.
class TableFile {
 public:
  TableFile(const fs::path& path, const std::string& encoding, bool lenient = false,
            size_t longest_line = LineReader::longest_line);

  /// By its own name, or the one that it has in an archive. TMX always counts.
  bool is_named_as_a_table() const { return tmx_ || is_named_; }
  /// That, or it begins as JSON Lines does. CSV and TSV cannot be told from prose.
  bool is_table();

  /// Blank rows make no pairs. A row that cannot be read is a pair that is dropped as invalid. Cells keep
  /// their line ends.
  PairSource pairs(TableForm form);
  /// Every cell of every column and, where a delimiter separates them, every whole row. Any text may have
  /// tabs between its cells.
  void for_each_cell(bool has_documents, const std::function<void(const std::string&)>& take);
  /// From the first that is not blank.
  LinesAhead lines() { return std::move(lines_.value()); }

 private:
  bool is_json();

  std::unique_ptr<TextFile> tmx_;  ///< one of these two
  std::optional<LinesAhead> lines_;
  bool is_named_ = false;
  bool is_named_as_json_ = false;
};

/// Whether its name ends as that of a table does, before any such ending as .gz.
bool is_named_as_a_table(const fs::path& path);
bool is_named_as_json(const fs::path& path);
void refuse_workbook(const fs::path& path);

}  // namespace heddle
