/// Which of a table's columns hold the pairs, or the texts and their labels.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

using Cells = std::vector<std::string>;

struct Columns {
  size_t source;
  size_t target;  ///< of labelled texts the second, or the source's again if there is none
  std::optional<size_t> label = {};

  /// Whether the target's column is to be read.
  bool has_target() const { return !label || target != source; }
  size_t last() const { return std::max({source, target, label.value_or(0)}); }
};

/// Those that the form names or else, if it names none, those that are headed source and target, or the only
/// two that are `in_use`. Refuses any other table, and lists its headings.
Columns choose_columns(const Cells& headings, std::span<const size_t> in_use, const TableForm& form,
                       const std::string& file);

/// Whether the row has the headings that the form names or, if it names none, cells such as en, German or
/// source.
bool is_header(const Cells& row, const TableForm& form);

bool names_headings(const TableForm& form);

/// Says which columns of labelled texts were taken, unless the form names them all.
void note_labelled_columns(const Columns& columns, const Cells& headings, const TableForm& form,
                           const std::string& file);

}  // namespace heddle
