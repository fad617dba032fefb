/// Reads pairs from each kind of file: two parallel texts, CSV or TSV, JSON Lines, and TMX.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

/// The blank lines that end a text make no pairs. Sides that differ in length, both with those lines and
/// without them, are an InputError. After a thousand blank pairs, consecutive ones come as one pair with a
/// count.
PairSource read_parallel_text(LineReader source, LineReader target);

/// Blank rows make no pairs. A row that cannot be read is a pair that is dropped as invalid.
PairSource read_delimited(LinesAhead lines, const TableForm& form);
PairSource read_json_lines(LinesAhead lines, const TableForm& form);
/// Its columns are its languages. A unit that lacks one of the two is a pair that is dropped as empty.
PairSource read_tmx(std::unique_ptr<TextFile> file, const TableForm& form);

bool is_json_object(const std::string& line);
bool is_json_row(const std::string& line);
/// Every string of the line or, if it is not JSON, the line itself.
std::vector<std::string> json_cells(const std::string& line);

inline InputPair invalid_row(int64_t line, std::string text, std::string flaw) {
  return {.text = {std::move(text)}, .line = line, .drop = Drop::invalid, .detail = std::move(flaw)};
}

}  // namespace heddle
