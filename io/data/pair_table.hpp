/// One file of pairs: CSV, TSV or JSON Lines.
#pragma once

#include <set>

#include "io/data/input_pair.hpp"
#include "io/text/csv.hpp"

namespace heddle {

/// What is left open is told from the text, and a note says what was found.
struct TableForm {
  std::string source_column;  ///< a heading, a JSON key or a number from 1; both or neither
  std::string target_column;
  std::optional<bool> header;
  CsvDialect dialect;
  bool one_column = false;  ///< is named as both
  /// The headings of the two columns, in each table that was read in this form or in a copy of it.
  std::shared_ptr<std::set<std::pair<std::string, std::string>>> directions =
      std::make_shared<decltype(directions)::element_type>();
};

/// Blank rows make no pairs. A row that cannot be read is a pair that is dropped as invalid.
PairSource read_table(LineReader lines, const TableForm& form);

/// Whether its name ends as that of a table does, with or without .gz.
bool is_named_as_a_table(const fs::path& path);
bool is_named_as_json(const fs::path& path);
void refuse_workbook(const fs::path& path);

}  // namespace heddle
