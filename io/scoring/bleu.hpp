/// BLEU over a corpus (Papineni et al., 2002), equal to sacreBLEU's.
#pragma once

#include <array>

#include "io/scoring/ngrams.hpp"
#include "io/scoring/tokenizer.hpp"

namespace heddle {

struct BleuSettings {
  Tokenizer tokenizer = Tokenizer::v13a;
  bool lowercase = false;
};

struct Bleu {
  static constexpr int orders = 4;

  double score = 0;                         ///< from 0 to 100
  std::array<double, orders> precisions{};  ///< in percent, smoothed
  double brevity_penalty = 1;
  int64_t hypothesis_length = 0;  ///< in tokens
  int64_t reference_length = 0;
};

/// Each of `references` has a line for every hypothesis.
Bleu corpus_bleu(const Lines& hypotheses, std::span<const Lines> references, BleuSettings settings = {});

/// The settings in sacreBLEU's notation, without its version: scores compare only where these are equal.
std::string bleu_signature(int64_t references, BleuSettings settings);

}  // namespace heddle
