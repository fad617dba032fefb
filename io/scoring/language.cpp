#include "io/scoring/language.hpp"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <array>
#include <map>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

struct Script {
  UScriptCode code;
  const char* language;
  double letters_per_word;  ///< roughly, and without combining marks
};

/// ICU's own list of such scripts changes with its version, and a score must not.
constexpr std::array<Script, 17> scripts{{{USCRIPT_HAN, "zh", 2},
                                          {USCRIPT_BOPOMOFO, "zh", 2},
                                          {USCRIPT_HIRAGANA, "ja", 2},
                                          {USCRIPT_KATAKANA, "ja", 3},
                                          {USCRIPT_HANGUL, "ko", 2},
                                          {USCRIPT_YI, "ii", 2},
                                          {USCRIPT_THAI, "th", 4},
                                          {USCRIPT_LAO, "lo", 4},
                                          {USCRIPT_KHMER, "km", 3},
                                          {USCRIPT_MYANMAR, "my", 3},
                                          {USCRIPT_TIBETAN, "bo", 3},
                                          {USCRIPT_TAI_LE, "tdd", 4},
                                          {USCRIPT_NEW_TAI_LUE, "khb", 4},
                                          {USCRIPT_LANNA, "nod", 3},
                                          {USCRIPT_TAI_VIET, "blt", 4},
                                          {USCRIPT_JAVANESE, "jv", 3},
                                          {USCRIPT_BALINESE, "ban", 3}}};

/// USCRIPT_COMMON for all but the letters of one script.
UScriptCode script_of(char32_t letter) {
  UErrorCode status = U_ZERO_ERROR;
  const auto code = static_cast<UChar32>(letter);
  return u_isalpha(code) != 0 ? uscript_getScript(code, &status) : USCRIPT_COMMON;
}

}  // namespace

std::string language_by_script(std::span<const std::string> lines) {
  std::map<std::string, double> words;  // by language, estimated from the letters
  double spaced = 0;                    // words in any other script
  for (const std::string& line : lines) {
    bool in_word = false;
    for (const char32_t letter : code_points(composed(line))) {
      const UScriptCode code = script_of(letter);
      if (const auto* script = std::ranges::find(scripts, code, &Script::code); script != scripts.end()) {
        words[script->language] += 1 / script->letters_per_word;
        in_word = false;
      } else if (code == USCRIPT_COMMON) {
        in_word = in_word && !is_space(letter);
      } else if (!in_word) {
        ++spaced;
        in_word = true;
      }
    }
  }
  double unspaced = 0;
  for (const auto& [language, count] : words) unspaced += count;
  if (2 * unspaced <= spaced) return "";
  // Japanese and Korean use Chinese characters too, but never nearly alone.
  if (words["zh"] > 0.9 * unspaced) return "zh";
  words.erase("zh");
  return std::ranges::max_element(words, {}, [](const auto& one) { return one.second; })->first;
}

}  // namespace heddle
