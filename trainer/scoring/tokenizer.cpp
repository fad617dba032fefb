#include "trainer/scoring/tokenizer.hpp"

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

void replace_all(Text& text, View from, View to) {
  Text result;
  View rest = text;
  for (size_t at = 0; (at = rest.find(from)) != View::npos; rest.remove_prefix(at + from.size())) {
    result.append(rest.substr(0, at)).append(to);
  }
  text = std::move(result.append(rest));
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

/// The order of the steps shows in the result.
Text space_as_13a(Text text) {
  replace_all(text, U"<skipped>", U"");
  replace_all(text, U"&quot;", U"\"");
  replace_all(text, U"&amp;", U"&");
  replace_all(text, U"&lt;", U"<");
  replace_all(text, U"&gt;", U">");
  text = set_apart(U' ' + text + U' ', is_symbol);
  text = set_apart(text, Which::second, [](char32_t a, char32_t b) { return !is_digit(a) && is_stop(b); });
  text = set_apart(text, Which::first, [](char32_t a, char32_t b) { return is_stop(a) && !is_digit(b); });
  return set_apart(text, Which::second, [](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
}

}  // namespace

std::vector<Text> tokenize(std::string_view line, Tokenizer tokenizer) {
  Text text = code_points(line);
  if (tokenizer == Tokenizer::v13a) text = space_as_13a(std::move(text));
  if (tokenizer == Tokenizer::characters) text = set_apart(text, [](char32_t) { return true; });
  const std::vector<View> words = words_of(text);
  return {words.begin(), words.end()};
}

}  // namespace heddle
