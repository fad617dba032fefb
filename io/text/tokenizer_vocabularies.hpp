/// The vocabulary of a tokenizer that has no tokenizer.json, in the form that such a file gives its model.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "io/text/tokenizer_files.hpp"

namespace heddle {

/// {"vocab"}, from vocab.txt.
nlohmann::json word_piece_vocabulary(const TokenizerFiles& files);

/// {"vocab", "merges"}, from vocab.json and merges.txt.
nlohmann::json bpe_vocabulary(const TokenizerFiles& files);

struct PieceVocabulary {
  std::string file;
  bool is_bpe = false;
  /// fairseq puts <s>, <pad>, </s> and <unk> in the place of the first three pieces.
  bool has_fairseq_ids = false;
  std::vector<std::string> appended;
};

/// {"vocab", "normalizer"}, and "merges" for BPE, from a SentencePiece file.
nlohmann::json piece_vocabulary(const TokenizerFiles& files, const PieceVocabulary& form);

}  // namespace heddle
