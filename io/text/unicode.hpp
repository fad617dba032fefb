/// The few facts of Unicode that the rest of heddle needs, from ICU. A std::string is UTF-8.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heddle {

/// Bytes that are not UTF-8 become U+FFFD, here and in the functions below.
std::u32string code_points(std::string_view text);
std::string utf8(std::u32string_view text);

/// The character that starts at byte `at`, which moves past it.
char32_t next_character(std::string_view text, std::size_t& at);
void append_character(std::string& text, char32_t letter);

/// Normalisation form C, in which a letter and its accents are one character where they can be.
std::string composed(std::string_view text);

/// As Python's str.lower.
std::string lower_case(std::string_view text);

/// As Python's str.isspace.
bool is_space(char32_t letter);

/// Whether it is a mark that is not drawn, such as a zero-width space or a mark of direction.
bool is_invisible(char32_t letter);

/// Whether the text holds nothing but white space and invisible marks.
bool is_blank_line(std::string_view text);

/// Whether it is a letter of Chinese, Japanese, Thai or another script that has no spaces between words.
bool is_written_without_spaces(char32_t letter);

/// Whether it is a Chinese character, in any language.
bool is_ideograph(char32_t letter);

/// Where the character that holds byte `at` ends. Past the text, that is the text's end.
std::size_t character_end(std::string_view text, std::size_t at);

/// The code of the language that the word, in lower case, stands for, or else nothing. The word may be a
/// code, or a name in that language or in a widely spoken one.
std::string language_named(const std::string& word);

/// The runs between white space, as Python's str.split.
std::vector<std::u32string_view> words_of(std::u32string_view text);

}  // namespace heddle
