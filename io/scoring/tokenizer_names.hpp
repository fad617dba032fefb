/// The ways in which BLEU cuts a line into tokens, under sacreBLEU's names for them.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace heddle {

enum class Tokenizer {
  v13a,        ///< WMT's mteval-v13a: ASCII punctuation stands apart, except inside numbers
  none,        ///< at white space alone
  characters,  ///< each character
  zh,          ///< each Chinese character, and the rest much as 13a
  intl,        ///< mteval-v14's international one: Unicode's punctuation and symbols stand apart
  ja_mecab,    ///< Japanese morphemes, by MeCab with the IPA dictionary
  ko_mecab,    ///< Korean morphemes, by mecab-ko with its dictionary
};

/// With none, the references' script decides.
using TokenizerChoice = std::optional<Tokenizer>;

inline std::vector<std::pair<std::string, TokenizerChoice>> tokenizer_choices() {
  using enum Tokenizer;
  return {
      {"auto", std::nullopt}, {"13a", v13a},          {"none", none},        {"char", characters}, {"zh", zh},
      {"intl", intl},         {"ja-mecab", ja_mecab}, {"ko-mecab", ko_mecab}};
}

}  // namespace heddle
