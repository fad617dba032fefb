#include "io/text/sentences.hpp"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// It knows common English abbreviations, which end no sentence.
icu::BreakIterator& sentence_breaker() {
  thread_local const std::unique_ptr<icu::BreakIterator> breaker = [] {
    UErrorCode status = U_ZERO_ERROR;
    std::unique_ptr<icu::BreakIterator> made(
        icu::BreakIterator::createSentenceInstance("en@ss=standard", status));
    if (U_FAILURE(status)) throw Error("ICU failed with {}", u_errorName(status));
    return made;
  }();
  return *breaker;
}

bool is_one_of(char16_t unit, std::u16string_view units) {
  return units.find(unit) != std::u16string_view::npos;
}
bool is_terminator(char16_t unit) { return is_one_of(unit, u".!?。．！？"); }

/// ICU ends no sentence at a full stop before a small letter or a digit. So this puts a capital behind a full
/// stop that stands alone, as in tokenised text, behind any in a text that has no capitals, and for a digit
/// that follows a word too long to be "No." or "Fig.".
void mark_beginnings(icu::UnicodeString& text) {
  constexpr int32_t longest_abbreviation = 3;
  const bool is_lower_cased = text == icu::UnicodeString(text).toLower(icu::Locale::getRoot());
  for (int32_t i = 3; i < text.length(); ++i) {
    if (text[i - 2] != u'.' || text[i - 1] != u' ') continue;
    int32_t letters = 0;
    while (letters <= longest_abbreviation && u_isalpha(text[i - 3 - letters]) != 0) ++letters;
    const bool follows_a_word = letters > longest_abbreviation;
    if (text[i - 3] == u' ' || (u_isdigit(text[i]) != 0 ? follows_a_word : is_lower_cased))
      text.setCharAt(i, u_isdigit(text[i]) != 0 ? u'A' : static_cast<char16_t>(u_toupper(text[i])));
  }
}

/// Whether the sentence around a bracket or a quotation goes on behind its end, which is at `close`.
bool goes_on_after(const icu::UnicodeString& text, int32_t close) {
  const char16_t next = text[close + 1];
  if (!is_terminator(text[close - 1]))
    return is_one_of(text[close], u")）") || (close + 1 < text.length() && !is_terminator(next));
  return is_one_of(next, u"とっ,、") || u_getIntPropertyValue(next, UCHAR_SCRIPT) == USCRIPT_HANGUL ||
         (next == u' ' && u_islower(text[close + 2]) != 0);
}

/// Hides the full stops within a bracket or a quotation that is part of a longer sentence.
void hide_inner_ends(icu::UnicodeString& text) {
  constexpr std::u16string_view openers = u"(（「『“\"";
  constexpr std::u16string_view closers = u")）」』”\"";
  std::array<std::optional<int32_t>, openers.size()> open;
  for (int32_t i = 0; i < text.length(); ++i) {
    if (const size_t kind = closers.find(text[i]); kind < open.size() && open[kind]) {
      const int32_t begin = std::exchange(open[kind], std::nullopt).value();
      if (!goes_on_after(text, i)) continue;
      for (int32_t k = begin; k < i; ++k) {
        if (is_terminator(text[k])) text.setCharAt(k, u',');
      }
    } else if (const size_t opened = openers.find(text[i]); opened < open.size()) {
      open[opened] = i;
    }
  }
}

/// As "J." and "z. B." do, a list's "1.", or the German "am 3." before a month.
bool ends_in_an_initial_or_ordinal(const std::string& text) {
  static const std::set<std::string> before_ordinals{"am",  "im",  "vom", "zum", "zur", "beim",
                                                     "ins", "der", "die", "das", "dem", "den",
                                                     "des", "bis", "ab",  "seit"};
  const std::u32string letters = code_points(text);
  const std::vector<std::u32string_view> words = words_of(letters);
  if (words.empty() || !words.back().ends_with(U'.')) return false;
  const std::u32string_view word = words.back().substr(0, words.back().size() - 1);
  if (word.empty() || word.size() > 2) return false;
  if (std::ranges::all_of(word, [](char32_t letter) { return letter >= U'0' && letter <= U'9'; }))
    return words.size() == 1 || before_ordinals.contains(lower_case(utf8(words[words.size() - 2])));
  return word.size() == 1 && u_hasBinaryProperty(static_cast<UChar32>(word.front()), UCHAR_CASED) != 0 &&
         (word != U"I" || words.size() == 1);
}

}  // namespace

std::vector<std::string> sentences_of(std::string_view line) {
  const icu::UnicodeString text = icu::UnicodeString::fromUTF8(line);
  icu::UnicodeString marked = text;
  hide_inner_ends(marked);
  mark_beginnings(marked);
  icu::BreakIterator& breaker = sentence_breaker();
  breaker.setText(marked);
  std::vector<std::string> sentences;
  bool goes_on = false;
  for (int32_t begin = 0, end = 0; (end = breaker.next()) != icu::BreakIterator::DONE; begin = end) {
    std::string sentence;
    text.tempSubStringBetween(begin, end).toUTF8String(sentence);
    (goes_on ? sentences.back() : sentences.emplace_back()) += sentence;
    goes_on = ends_in_an_initial_or_ordinal(sentence);
  }
  return sentences;
}

void append_sentence(std::string& text, std::string_view sentence) {
  constexpr size_t tail_bytes = 16;
  std::u32string tail =
      code_points(std::string_view(text).substr(text.size() - std::min(text.size(), tail_bytes)));
  while (!tail.empty() && u_charType(static_cast<UChar32>(tail.back())) == U_FINAL_PUNCTUATION)
    tail.pop_back();
  const auto needs_no_space = [](UChar32 letter) {
    const int width = u_getIntPropertyValue(letter, UCHAR_EAST_ASIAN_WIDTH);
    const int script = u_getIntPropertyValue(letter, UCHAR_SCRIPT);
    return script == USCRIPT_HAN || script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA ||
           (u_ispunct(letter) != 0 && (width == U_EA_WIDE || width == U_EA_FULLWIDTH));
  };
  const bool is_tokenised = tail.size() > 1 && tail[tail.size() - 2] == U' ';
  if (!text.empty() && (tail.empty() || is_tokenised || !needs_no_space(static_cast<UChar32>(tail.back()))))
    text += ' ';
  text += sentence;
}

}  // namespace heddle
