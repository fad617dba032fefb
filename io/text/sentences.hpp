/// Splits a line into sentences, by ICU's rules, and joins sentences into a line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heddle {

/// Each has the white space that follows it, so together they are the line.
std::vector<std::string> sentences_of(std::string_view line);

/// Puts a space between the two, unless the text is of a script that has none there, as Chinese and Japanese.
void append_sentence(std::string& text, std::string_view sentence);

}  // namespace heddle
