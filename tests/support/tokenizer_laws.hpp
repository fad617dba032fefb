/// What BLEU's tokenisers must make of any bytes, for the property tests and the fuzzer alike.
#pragma once

#include <unicode/regex.h>

#include <memory>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"
#include "trainer/scoring/tokenizer.hpp"

namespace heddle {

/// Replaces each match of a regular expression.
class Rewrite {
 public:
  Rewrite(const char* pattern, const char* replacement) : replacement_(replacement) {
    UErrorCode status = U_ZERO_ERROR;
    matcher_ = std::make_shared<icu::RegexMatcher>(pattern, UREGEX_DOTALL, status);
    if (U_FAILURE(status)) throw Error("{} is no regular expression", pattern);
  }

  icu::UnicodeString operator()(const icu::UnicodeString& text) const {
    UErrorCode status = U_ZERO_ERROR;
    return matcher_->reset(text).replaceAll(replacement_, status);
  }

 private:
  std::shared_ptr<icu::RegexMatcher> matcher_;
  icu::UnicodeString replacement_;
};

/// The tokens, each between two single spaces. mteval defines 13a by regular expressions too.
inline std::string tokens_by_rewriting(const std::string& line, Tokenizer tokenizer) {
  static const std::vector<Rewrite> v13a = {{"<skipped>", ""},
                                            {"&quot;", "\""},
                                            {"&amp;", "&"},
                                            {"&lt;", "<"},
                                            {"&gt;", ">"},
                                            {R"([[!-~]--[A-Za-z0-9'.,\-]])", " $0 "},
                                            {"([^0-9])([.,])", "$1 $2 "},
                                            {"([.,])([^0-9])", " $1 $2"},
                                            {"([0-9])-", "$1 - "}};
  static const Rewrite each_character(R"([\x{0}-\x{10FFFF}])", " $0 ");
  static const Rewrite single_spaces(R"([\p{White_Space}\x{1C}-\x{1F}]+)", " ");

  icu::UnicodeString text = icu::UnicodeString::fromUTF8(' ' + line + ' ');
  if (tokenizer == Tokenizer::characters) text = each_character(text);
  if (tokenizer == Tokenizer::v13a) {
    for (const Rewrite& rewrite : v13a) text = rewrite(text);
  }
  std::string tokens;
  return single_spaces(text).toUTF8String(tokens);
}

/// Throws unless every tokeniser gives the tokens that rewriting does.
inline void check_tokenizers(const std::string& line) {
  for (const auto& [name, tokenizer] : tokenizer_names) {
    std::string found = " ";
    for (const std::u32string& token : tokenize(line, tokenizer)) {
      if (token.find(U' ') != std::u32string::npos)
        throw Error("{} leaves a space in '{}'", name, utf8(token));
      found += utf8(token) + ' ';
    }
    const std::string due = tokens_by_rewriting(line, tokenizer);
    if (found != due) throw Error("{} cuts '{}' into '{}', and not '{}'", name, line, found, due);
  }
}

}  // namespace heddle
