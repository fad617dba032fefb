/// Cuts lines into tokens for BLEU, as sacreBLEU does and under its names.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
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

class Mecab;

class LineTokenizer {
 public:
  /// An InputError says what to install, if it needs a MeCab that this host lacks.
  explicit LineTokenizer(Tokenizer kind);

  std::vector<std::u32string> tokenize(std::string_view line) const;

  /// Its name in sacreBLEU's signature, which for MeCab has the version and the dictionary.
  std::string signature() const;

 private:
  Tokenizer kind_;
  std::shared_ptr<Mecab> mecab_;
};

std::string name_of(Tokenizer tokenizer);

/// The one that was chosen, or else the one that suits the references' script. No default needs MeCab, so it
/// is the same on every host.
Tokenizer tokenizer_for(TokenizerChoice choice, std::span<const std::string> references);

}  // namespace heddle
