#include "io/text/sentences.hpp"

#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <memory>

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

/// ICU ends no sentence at a full stop before a small letter. So this gives a capital to the word behind a
/// full stop that stands alone, as in tokenised text, or behind any in a text that has no capitals.
icu::UnicodeString with_capitals(icu::UnicodeString text) {
  const bool is_lower_cased = text == icu::UnicodeString(text).toLower(icu::Locale::getRoot());
  for (int32_t i = 3; i < text.length(); ++i) {
    if (text[i - 2] == u'.' && text[i - 1] == u' ' && (is_lower_cased || text[i - 3] == u' '))
      text.setCharAt(i, static_cast<char16_t>(u_toupper(text[i])));
  }
  return text;
}

/// As "J." and "z. B." do, or the German "am 3." before a month.
bool ends_in_an_initial_or_ordinal(const std::string& text) {
  const std::u32string letters = code_points(text);
  const std::vector<std::u32string_view> words = words_of(letters);
  if (words.empty() || !words.back().ends_with(U'.')) return false;
  const std::u32string_view word = words.back().substr(0, words.back().size() - 1);
  const auto is_digit = [](char32_t letter) { return letter >= U'0' && letter <= U'9'; };
  if (word.empty() || word.size() > 2) return false;
  return std::ranges::all_of(word, is_digit) ||
         (word.size() == 1 && u_hasBinaryProperty(static_cast<UChar32>(word.front()), UCHAR_CASED) != 0);
}

}  // namespace

std::vector<std::string> sentences_of(std::string_view line) {
  const icu::UnicodeString text = icu::UnicodeString::fromUTF8(line);
  const icu::UnicodeString marked = with_capitals(text);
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
