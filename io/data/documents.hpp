/// Text in one language, as documents.
#pragma once

#include "io/data/pair_table.hpp"

namespace heddle {

/// What makes one document of a plain file. Blank lines part paragraphs.
enum class DocumentUnit { line, paragraph, file };

/// In UTF-16 code units for a line, and in bytes for lines that are joined.
constexpr size_t longest_document = size_t{1} << 28;

/// Each document is a source. It has no blank lines at its ends, and no line end after its last line.
PairSource read_plain_documents(LinesAhead lines, DocumentUnit unit);

/// Whether it has a line end, a tab or an indentation.
bool has_layout(std::string_view document);

/// Tells whether a text's layout is a part of it. A few tabs among many lines are strays.
class LayoutSurvey {
 public:
  void add(std::string_view document);
  bool finds_layout() const {
    return has_line_ends_ || (with_layout_ > 0 && 100 * with_layout_ >= documents_);
  }

 private:
  int64_t documents_ = 0;
  int64_t with_layout_ = 0;
  bool has_line_ends_ = false;
};

}  // namespace heddle
