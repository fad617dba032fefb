#include "io/text/text_pattern.hpp"

#include <unicode/regex.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "io/text/icu.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

TextPattern string_pattern(const std::string& wanted) {
  return [wanted](std::string_view text, const OnMatch& on_match) {
    if (wanted.empty()) return;
    for (size_t at = text.find(wanted); at != std::string_view::npos;
         at = text.find(wanted, at + wanted.size()))
      on_match(text.substr(at, wanted.size()));
  };
}

TextPattern regex_pattern(const std::string& expression) {
  UErrorCode compiling = U_ZERO_ERROR;
  // With these flags, ^, $ and the dot mean what they do in Oniguruma, for which the expressions are written.
  const std::shared_ptr<const icu::RegexPattern> compiled(
      icu::RegexPattern::compile(to_icu(expression), UREGEX_MULTILINE | UREGEX_UNIX_LINES, compiling));
  if (U_FAILURE(compiling))
    throw InputError("the regular expression {} is not supported ({})", expression, u_errorName(compiling));
  return [compiled](std::string_view text, const OnMatch& on_match) {
    const icu::UnicodeString units = to_icu(text);
    UErrorCode status = U_ZERO_ERROR;
    const std::unique_ptr<icu::RegexMatcher> matcher(compiled->matcher(units, status));
    check_icu(status);
    matcher->setStackLimit(0, status);  // none, so that a word may have any length
    size_t byte = 0;
    int32_t unit = 0;
    const auto byte_at = [&](int32_t wanted) {
      while (unit < wanted) unit += next_character(text, byte) > 0xFFFF ? 2 : 1;
      return byte;
    };
    while (matcher->find(status) != 0) {
      const size_t begin = byte_at(matcher->start(status));
      on_match(text.substr(begin, byte_at(matcher->end(status)) - begin));
    }
    check_icu(status);
  };
}

TextPattern character_pattern(bool (*is_wanted)(char32_t)) {
  return [is_wanted](std::string_view text, const OnMatch& on_match) {
    for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      if (is_wanted(next_character(text, end))) on_match(text.substr(begin, end - begin));
    }
  };
}

TextPattern pattern_from(const nlohmann::json& pattern) {
  return pattern.contains("Regex") ? regex_pattern(pattern.at("Regex"))
                                   : string_pattern(pattern.at("String"));
}

std::string replace_matches(std::string_view text, const TextPattern& pattern, std::string_view by) {
  std::string result;
  const char* done = text.data();
  pattern(text, [&](std::string_view match) {
    result.append(done, match.data()).append(by);
    done = match.data() + match.size();
  });
  return result.append(done, text.data() + text.size());
}

}  // namespace heddle
