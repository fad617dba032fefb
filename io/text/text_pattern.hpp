/// What the steps of a tokenizer.json search a text for: a string, a regular expression, or a kind of
/// character.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace heddle {

using OnMatch = std::function<void(std::string_view match)>;
/// Passes on the matches, in order, as views of the text. It is safe to call from several threads.
using TextPattern = std::function<void(std::string_view text, const OnMatch&)>;

TextPattern string_pattern(const std::string& wanted);
TextPattern regex_pattern(const std::string& expression);
/// Each such character is a match of its own.
TextPattern character_pattern(bool (*is_wanted)(char32_t));
/// From {"String": ...} or {"Regex": ...}.
TextPattern pattern_from(const nlohmann::json& pattern);

std::string replace_matches(std::string_view text, const TextPattern& pattern, std::string_view by);

}  // namespace heddle
