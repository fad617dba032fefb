#include "launch/reports/html.hpp"

#include <cmath>

#include "io/scoring/language.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr std::string_view page_style =
#include "page.css.inc"
    ;

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : utf8(code_points(text))) {
    switch (letter) {
      case '&': safe += "&amp;"; break;
      case '<': safe += "&lt;"; break;
      case '>': safe += "&gt;"; break;
      case '"': safe += "&quot;"; break;
      default: safe += letter;
    }
  }
  return safe;
}

std::string lang_attribute(const std::string& text, std::string language) {
  if (language.empty()) language = language_by_script({&text, 1});
  return language.empty() ? "" : fmt::format(R"( lang="{}")", escaped(language));
}

std::string isolated(const std::string& text, const std::string& language) {
  return fmt::format("<bdi{}>{}</bdi>", lang_attribute(text, language), escaped(text));
}

std::string headed(const std::string& heading, const std::string& content) {
  return heading.empty() || content.empty() ? content
                                            : fmt::format("<h3>{}</h3>\n{}", escaped(heading), content);
}

std::string with_prefix(double number) {
  constexpr std::string_view prefixes = "kMGTPEZY";
  size_t thousands = 0;
  for (; std::abs(number) >= 999.5 && thousands < prefixes.size(); ++thousands) number /= 1000;
  return fmt::format("{:.3g}{}", number, thousands == 0 ? "" : prefixes.substr(thousands - 1, 1));
}

std::string page_html(std::string_view title, std::string_view style, std::string_view body,
                      const std::string& script) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>
{}{}</style>
</head>
<body>
{}{}</body>
</html>
)",
                     script.empty() ? "" : "; script-src 'unsafe-inline'", escaped(title), page_style, style,
                     body, script.empty() ? "" : "<script>\n" + script + "</script>\n");
}

}  // namespace heddle
