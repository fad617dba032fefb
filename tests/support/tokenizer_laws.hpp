/// What BLEU's tokenisers must make of any bytes, for the property tests and the fuzzer alike.
#pragma once

#include <unicode/regex.h>

#include <map>
#include <memory>

#include "io/scoring/tokenizer.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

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

/// The tokens, each between two single spaces. mteval defines its tokenisers by regular expressions too.
inline std::string tokens_by_rewriting(const std::string& line, Tokenizer tokenizer) {
  static const Rewrite pad("^.*\\z", " $0 ");
  static const Rewrite strip_start(R"(^[\p{White_Space}\x{1C}-\x{1F}]+)", "");
  static const Rewrite strip_end(R"([\p{White_Space}\x{1C}-\x{1F}]+\z)", "");
  static const Rewrite single_spaces(R"([\p{White_Space}\x{1C}-\x{1F}]+)", " ");
  static const Rewrite symbols(R"([[!-~]--[A-Za-z0-9'.,\-]])", " $0 ");
  static const Rewrite stop_after("([^0-9])([.,])", "$1 $2 ");
  static const Rewrite stop_before("([.,])([^0-9])", " $1 $2");
  static const Rewrite dash("([0-9])-", "$1 - ");
  static const std::map<Tokenizer, std::vector<Rewrite>> rewrites = {
      {Tokenizer::none, {}},
      {Tokenizer::characters, {{R"([\x{0}-\x{10FFFF}])", " $0 "}}},
      {Tokenizer::v13a,
       {pad,
        {"<skipped>", ""},
        {"&quot;", "\""},
        {"&amp;", "&"},
        {"&lt;", "<"},
        {"&gt;", ">"},
        symbols,
        stop_after,
        stop_before,
        dash}},
      {Tokenizer::zh,
       {strip_start,
        strip_end,
        {R"([\x{2001}-\x{2A6D}\x{2E80}-\x{2FDF}\x{2FF0}-\x{303F}\x{3100}-\x{312F}\x{31A0}-\x{31EF})"
         R"(\x{3200}-\x{4DB5}\x{4E00}-\x{9FBB}\x{F900}-\x{FA2D}\x{FA30}-\x{FA6A}\x{FA70}-\x{FAD9})"
         R"(\x{FE10}-\x{FE1F}\x{FE30}-\x{FE4F}\x{FF00}-\x{FFEF}])",
         " $0 "},
        symbols,
        stop_after,
        stop_before,
        dash}},
      {Tokenizer::intl,
       {strip_end, {R"((\P{N})(\p{P}))", "$1 $2 "}, {R"((\p{P})(\P{N}))", " $1 $2"}, {R"(\p{S})", " $0 "}}}};

  icu::UnicodeString text = icu::UnicodeString::fromUTF8(line);
  for (const Rewrite& rewrite : rewrites.at(tokenizer)) text = rewrite(text);
  std::string tokens;
  return single_spaces(pad(text)).toUTF8String(tokens);
}

/// Throws unless every tokeniser but MeCab gives the tokens that rewriting does.
inline void check_tokenizers(const std::string& line) {
  for (const Tokenizer tokenizer :
       {Tokenizer::v13a, Tokenizer::none, Tokenizer::characters, Tokenizer::zh, Tokenizer::intl}) {
    const std::string name = name_of(tokenizer);
    std::string found = " ";
    for (const std::u32string& token : LineTokenizer(tokenizer).tokenize(line)) {
      if (token.find(U' ') != std::u32string::npos)
        throw Error("{} leaves a space in '{}'", name, utf8(token));
      found += utf8(token) + ' ';
    }
    const std::string due = tokens_by_rewriting(line, tokenizer);
    if (found != due) throw Error("{} cuts '{}' into '{}', and not '{}'", name, line, found, due);
  }
}

}  // namespace heddle
