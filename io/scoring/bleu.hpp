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

/// All that BLEU needs to know of some lines. Those of a corpus are the sum of its lines'.
struct BleuCounts {
  std::array<int64_t, Bleu::orders> matched{};
  std::array<int64_t, Bleu::orders> proposed{};
  int64_t reference_length = 0;

  BleuCounts& operator+=(const BleuCounts& other);
};

/// For each line. Each of `references` has a line for every hypothesis.
std::vector<BleuCounts> bleu_counts(const Lines& hypotheses, std::span<const Lines> references,
                                    BleuSettings settings = {});

Bleu bleu_of(const BleuCounts& counts);
Bleu bleu_of(std::span<const BleuCounts> lines);

/// Of those lines' counts.
Bleu corpus_bleu(const Lines& hypotheses, std::span<const Lines> references, BleuSettings settings = {});

/// The settings in sacreBLEU's notation, without its version: scores compare only where these are equal.
std::string bleu_signature(int64_t references, BleuSettings settings);

}  // namespace heddle
