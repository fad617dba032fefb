/// Pairs in any number of files, read as if they were joined.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

struct TextFiles {
  std::vector<std::string> sources;
  std::vector<std::string>
      targets;  ///< one for each source, with as many lines; or none, if the sources are tables
  std::string source_encoding = "utf-8";
  std::string target_encoding = "utf-8";
  TableForm form;
  /// Each document that is not blank is then a source, with no target. It is a line or, in a file that is
  /// named as a table or if there is a `text_column`, a cell.
  bool one_language = false;
  std::string text_column = {};

  /// Refuses at once a file that cannot be read, but holds only one pair of them open at a time. A row or a
  /// byte that is not valid is refused too, unless it is `lenient`.
  PairSource open(bool lenient = false) const;

  /// "SOURCE and TARGET", "the rows of TABLE" or "the lines of TEXT", for messages.
  std::string name() const;
};

}  // namespace heddle
