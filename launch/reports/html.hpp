/// Self-contained HTML pages, and the escaping of a user's text.
#pragma once

#include <string>
#include <string_view>

namespace heddle {

/// Safe between tags, and in an attribute within double quotes.
std::string escaped(std::string_view text);

/// The attribute that gives an element this language, with a space before it, so that a browser picks the
/// right glyphs and line breaks. With no `language` it goes by the text's script, and may be empty.
std::string lang_attribute(const std::string& text, std::string language = "");

/// A user's text as an element, which keeps its direction and language to itself.
std::string isolated(const std::string& text, const std::string& language = "");

/// The content under a small heading, which is text. With either empty, the content alone.
std::string headed(const std::string& heading, const std::string& content);

/// To three digits, with k, M, G and so on.
std::string with_prefix(double number);

/// The title is text. A browser may fetch nothing for the page, and runs no script unless it has one.
std::string page_html(std::string_view title, std::string_view style, std::string_view body,
                      const std::string& script = "");

}  // namespace heddle
