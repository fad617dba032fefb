/// Cuts lines into tokens for BLEU, as sacreBLEU does.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "io/scoring/tokenizer_names.hpp"

namespace heddle {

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
