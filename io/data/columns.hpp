/// Which two of a table's columns hold the pairs.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

using Cells = std::vector<std::string>;

struct Columns {
  size_t source;
  size_t target;
};

/// Those that the form names or else, if it names none, those that are headed source and target, or the only
/// two that are `in_use`. Refuses any other table, and lists its headings.
Columns choose_columns(const Cells& headings, std::span<const size_t> in_use, const TableForm& form,
                       const std::string& file);

/// Whether the row has the headings that the form names or, if it names none, cells such as en, German or
/// source.
bool is_header(const Cells& row, const TableForm& form);

bool names_headings(const TableForm& form);

}  // namespace heddle
