/// Cuts a line into tokens for BLEU, as sacreBLEU does.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trainer/scoring/tokenizer_names.hpp"

namespace heddle {

inline const std::vector<std::pair<std::string, Tokenizer>> tokenizer_names = {
    {"13a", Tokenizer::v13a}, {"none", Tokenizer::none}, {"char", Tokenizer::characters}};

std::vector<std::u32string> tokenize(std::string_view line, Tokenizer tokenizer);

}  // namespace heddle
