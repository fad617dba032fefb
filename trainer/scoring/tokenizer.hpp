/// The ways in which BLEU cuts a line into tokens, under sacreBLEU's names for them.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace heddle {

enum class Tokenizer {
  v13a,        ///< WMT's mteval-v13a: ASCII punctuation stands apart, except inside numbers
  none,        ///< at white space alone
  characters,  ///< for scripts that are written without spaces
};

inline const std::vector<std::pair<std::string, Tokenizer>> tokenizer_names = {
    {"13a", Tokenizer::v13a}, {"none", Tokenizer::none}, {"char", Tokenizer::characters}};

std::vector<std::u32string> tokenize(std::string_view line, Tokenizer tokenizer);

}  // namespace heddle
