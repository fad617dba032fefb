/// Pairs in any number of files, read as if they were joined.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

/// What makes one document of a plain file. Blank lines separate paragraphs.
enum class DocumentUnit { line, paragraph, file };

struct TextFiles {
  std::vector<std::string> sources;
  std::vector<std::string> targets;  ///< one for each source, with as many lines; none for tables
  std::string source_encoding = "utf-8";
  std::string target_encoding = "utf-8";
  TableForm form;
  /// Each document that is not blank is then a source, with no target. In a table, or if there is a
  /// `text_column`, it is a cell.
  bool one_language = false;
  std::string text_column = {};
  /// In a plain file; by default a line. If a line is asked for, only its name makes a file a table.
  std::optional<DocumentUnit> documents = {};
  bool keeps_line_ends = false;  ///< in the cells of pairs

  bool is_labelled() const { return form.labelled.has_value(); }

  /// Refuses at once a file that cannot be read, but holds only one pair of them open at a time. A row or a
  /// byte that is not valid is refused too, unless it is `lenient`.
  PairSource open(bool lenient = false) const;

  /// Gives whatever a source could equal in a file of their encoding: each line, cell and document.
  void for_each_text_in(const std::string& path, const std::function<void(const std::string&)>& take) const;

  /// "SOURCE and TARGET", "the rows of TABLE" or "the lines of TEXT", for messages.
  std::string name() const;
};

}  // namespace heddle
