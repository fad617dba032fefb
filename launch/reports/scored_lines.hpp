/// A run's translations of its validation set, scored line by line, and their BLEU by the length of the
/// source.
#pragma once

#include "io/data/dataset_files.hpp"
#include "io/scoring/bleu.hpp"

namespace heddle {

struct ScoredLines {
  /// As validation scores them: in NFC, and with the tokeniser of this name, or with the one for their
  /// script.
  ScoredLines(const Lines& translations, std::span<const TextPair> text, const std::string& tokenizer_name);

  std::string tokenizer;
  std::vector<BleuCounts> counts;
  /// In words, or for Chinese, Japanese and Korean in characters, so that no run's vocabulary matters. Words
  /// that all sources begin with, such as a task's prefix, do not count.
  std::vector<int64_t> source_lengths;
  std::string length_unit;
  std::string references;  ///< their fingerprint
  std::string made_by;     ///< such as "step 500, beam 4"
};

struct LengthBucket {
  int64_t shortest;
  int64_t longest;
  int64_t lines;
  double mean_length;
  double bleu;
};

/// Fifths of the lines, with the longest twentieth apart. Lines of one length stay together.
std::vector<LengthBucket> bleu_by_length(const ScoredLines& scored);

}  // namespace heddle
