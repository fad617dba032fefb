#include "io/data/documents.hpp"

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

PairSource read_plain_documents(LinesAhead lines, DocumentUnit unit) {
  return [text = std::make_shared<LinesAhead>(std::move(lines)), unit](InputPair& pair) {
    if (text->peek_past_blanks() == nullptr) return false;
    pair = {.text = {*text->peek(0)}};
    pair.line = text->take(1);
    std::string& document = pair.text.source;
    size_t end = document.size();
    for (; unit != DocumentUnit::line && text->peek(0) != nullptr; text->take(1)) {
      const bool is_blank = is_blank_line(*text->peek(0));
      if (is_blank && unit == DocumentUnit::paragraph) break;
      document.append(1, '\n').append(*text->peek(0));
      if (!is_blank) end = document.size();
      if (document.size() <= longest_document) continue;
      throw InputError(
          "{}:{}: the document is longer than {} bytes; cut the file up, or choose smaller --documents",
          text->name(), pair.line, longest_document);
    }
    document.resize(end);
    return true;
  };
}

bool has_layout(std::string_view document) {
  return document.starts_with("  ") || document.find('\n') != std::string::npos ||
         document.find('\t') != std::string::npos;
}

void LayoutSurvey::add(std::string_view document) {
  ++documents_;
  with_layout_ += has_layout(document) ? 1 : 0;
  has_line_ends_ |= document.find('\n') != std::string::npos;
}

}  // namespace heddle
