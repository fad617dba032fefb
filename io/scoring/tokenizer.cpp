#include "io/scoring/tokenizer.hpp"

#include <unicode/uchar.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "io/scoring/language.hpp"
#include "io/scoring/mecab.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

using Text = std::u32string;
using View = std::u32string_view;

bool is_digit(char32_t letter) { return letter >= '0' && letter <= '9'; }
bool is_stop(char32_t letter) { return letter == '.' || letter == ','; }
bool is_symbol(char32_t letter) {
  return View(UR"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)").find(letter) != View::npos;
}

bool is_in(uint32_t categories, char32_t letter) {
  return (U_MASK(u_charType(static_cast<UChar32>(letter))) & categories) != 0;
}

/// sacreBLEU's ranges. It misspells those past U+FFFF, which so come to U+2001 to U+2A6D and take in
/// typographic punctuation. Published scores depend on that.
bool is_chinese(char32_t letter) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> ranges{{{0x2001, 0x2A6D},
                                                                  {0x2E80, 0x2FDF},
                                                                  {0x2FF0, 0x303F},
                                                                  {0x3100, 0x312F},
                                                                  {0x31A0, 0x31EF},
                                                                  {0x3200, 0x4DB5},
                                                                  {0x4E00, 0x9FBB},
                                                                  {0xF900, 0xFA2D},
                                                                  {0xFA30, 0xFA6A},
                                                                  {0xFA70, 0xFAD9},
                                                                  {0xFE10, 0xFE1F},
                                                                  {0xFE30, 0xFE4F},
                                                                  {0xFF00, 0xFFEF}}};
  return std::ranges::any_of(ranges,
                             [&](auto range) { return letter >= range.first && letter <= range.second; });
}

Text set_apart(View text, bool (*chosen)(char32_t)) {
  Text result;
  for (const char32_t letter : text) result += chosen(letter) ? Text{' ', letter, ' '} : Text{letter};
  return result;
}

enum class Which { first, second };

/// Sets apart one letter of each chosen pair. As with mteval's patterns, the pairs do not overlap.
Text set_apart(View text, Which which, bool (*chosen)(char32_t, char32_t)) {
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    const char32_t first = text[i];
    if (i + 1 < text.size() && chosen(first, text[i + 1])) {
      const char32_t second = text[++i];
      result += which == Which::first ? Text{' ', first, ' ', second} : Text{first, ' ', second, ' '};
    } else {
      result += first;
    }
  }
  return result;
}

/// Here and below, the order of the steps shows in the result.
Text space_ascii_punctuation(View line) {
  Text text = set_apart(line, is_symbol);
  text = set_apart(text, Which::second, [](char32_t a, char32_t b) { return !is_digit(a) && is_stop(b); });
  text = set_apart(text, Which::first, [](char32_t a, char32_t b) { return is_stop(a) && !is_digit(b); });
  return set_apart(text, Which::second, [](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
}

Text space_as_13a(Text text) {
  boost::replace_all(text, U"<skipped>", U"");
  boost::replace_all(text, U"&quot;", U"\"");
  boost::replace_all(text, U"&amp;", U"&");
  boost::replace_all(text, U"&lt;", U"<");
  boost::replace_all(text, U"&gt;", U">");
  return space_ascii_punctuation(U' ' + text + U' ');
}

Text space_as_intl(View line) {
  Text text = set_apart(line, Which::second, [](char32_t a, char32_t b) {
    return !is_in(U_GC_N_MASK, a) && is_in(U_GC_P_MASK, b);
  });
  text = set_apart(text, Which::first,
                   [](char32_t a, char32_t b) { return is_in(U_GC_P_MASK, a) && !is_in(U_GC_N_MASK, b); });
  return set_apart(text, [](char32_t letter) { return is_in(U_GC_S_MASK, letter); });
}

}  // namespace

LineTokenizer::LineTokenizer(Tokenizer kind) : kind_(kind) {
  if (kind == Tokenizer::ja_mecab) mecab_ = std::make_shared<Mecab>(Mecab::japanese);
  if (kind == Tokenizer::ko_mecab) mecab_ = std::make_shared<Mecab>(Mecab::korean);
}

std::vector<Text> LineTokenizer::tokenize(std::string_view line) const {
  Text text = code_points(line);
  switch (kind_) {
    case Tokenizer::none: break;
    case Tokenizer::v13a: text = space_as_13a(std::move(text)); break;
    case Tokenizer::characters: text = set_apart(text, [](char32_t) { return true; }); break;
    case Tokenizer::zh:
      text = space_ascii_punctuation(set_apart(boost::trim_copy_if(text, is_space), is_chinese));
      break;
    case Tokenizer::intl: text = space_as_intl(boost::trim_right_copy_if(text, is_space)); break;
    case Tokenizer::ja_mecab:
    case Tokenizer::ko_mecab:
      text = code_points(mecab_->with_spaces(utf8(boost::trim_copy_if(text, is_space))));
      break;
  }
  const std::vector<View> words = words_of(text);
  return {words.begin(), words.end()};
}

std::string LineTokenizer::signature() const {
  return name_of(kind_) + (mecab_ ? '-' + mecab_->signature() : "");
}

std::string name_of(Tokenizer tokenizer) {
  const auto choices = tokenizer_choices();
  return std::ranges::find(choices, tokenizer, &std::pair<std::string, TokenizerChoice>::second)->first;
}

Tokenizer tokenizer_for(TokenizerChoice choice, std::span<const std::string> references) {
  if (choice) return *choice;
  const std::string language = language_by_script(references);
  return language.empty() ? Tokenizer::v13a : language == "zh" ? Tokenizer::zh : Tokenizer::characters;
}

}  // namespace heddle
