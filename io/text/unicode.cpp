#include "io/text/unicode.hpp"

#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <map>

#include "io/text/icu.hpp"

namespace heddle {

std::u32string code_points(std::string_view text) {
  const icu::UnicodeString units = to_icu(text);
  std::u32string letters;
  letters.reserve(units.length());
  for (int32_t i = 0; i < units.length(); i += U16_LENGTH(letters.back())) {
    letters.push_back(units.char32At(i));
  }
  return letters;
}

std::string utf8(std::u32string_view text) {
  icu::UnicodeString units;
  for (const char32_t letter : text) units.append(static_cast<UChar32>(letter));
  return from_icu(units);
}

char32_t next_character(std::string_view text, size_t& at) {
  UChar32 letter = 0;
  U8_NEXT_OR_FFFD(reinterpret_cast<const uint8_t*>(text.data()), at, text.size(), letter);
  return letter;
}

void append_character(std::string& text, char32_t letter) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, letter);
  text.append(bytes.data(), length);
}

std::string composed(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* nfc = icu::Normalizer2::getNFCInstance(status);
  check_icu(status);
  const icu::UnicodeString result = nfc->normalize(to_icu(text), status);
  check_icu(status);
  return from_icu(result);
}

std::string lower_case(std::string_view text) {
  return from_icu(to_icu(text).toLower(icu::Locale::getRoot()));
}

bool is_space(char32_t letter) { return u_isspace(static_cast<UChar32>(letter)) != 0; }

bool is_invisible(char32_t letter) {
  return letter >= 0x80 &&
         u_hasBinaryProperty(static_cast<UChar32>(letter), UCHAR_DEFAULT_IGNORABLE_CODE_POINT) != 0;
}

bool is_blank_line(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const char32_t letter = next_character(text, at);
    if (!is_space(letter) && !is_invisible(letter)) return false;
  }
  return true;
}

bool is_written_without_spaces(char32_t letter) {
  const auto point = static_cast<UChar32>(letter);
  const int32_t breaking = u_getIntPropertyValue(point, UCHAR_LINE_BREAK);
  return (breaking == U_LB_IDEOGRAPHIC || breaking == U_LB_COMPLEX_CONTEXT) && u_isalpha(point) != 0;
}

bool is_ideograph(char32_t letter) {
  return u_hasBinaryProperty(static_cast<UChar32>(letter), UCHAR_IDEOGRAPHIC) != 0;
}

size_t character_end(std::string_view text, size_t at) {
  for (++at; at < text.size() && U8_IS_TRAIL(text[at]);) ++at;
  return std::min(at, text.size());
}

std::string language_named(const std::string& word) {
  static const std::map<std::string, std::string> codes = [] {
    std::map<std::string, std::string> all;
    for (const char* const* code = icu::Locale::getISOLanguages(); *code != nullptr; ++code) {
      const icu::Locale language(*code);
      all[*code] = all[language.getISO3Language()] = *code;
      for (const char* spoken : {*code, "en", "de", "es", "fr", "ja", "ko", "ru", "zh"}) {
        icu::UnicodeString name;
        all.emplace(lower_case(from_icu(language.getDisplayLanguage(spoken, name))), *code);
      }
    }
    return all;
  }();
  return codes.contains(word) ? codes.at(word) : "";
}

std::vector<std::u32string_view> words_of(std::u32string_view text) {
  std::vector<std::u32string_view> words;
  size_t begin = 0;
  for (size_t end = 0; end <= text.size(); ++end) {
    if (end < text.size() && !is_space(text[end])) continue;
    if (end > begin) words.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return words;
}

}  // namespace heddle
