#include "io/scoring/bleu.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// A line with one symbol for each token.
using Sentence = std::u32string;

BleuCounts counts_of(const Sentence& hypothesis, std::span<const Sentence> references) {
  BleuCounts counts;
  // The reference nearest in length counts, and of two the shorter.
  counts.reference_length =
      std::ssize(*std::ranges::min_element(references, {}, [&](const Sentence& reference) {
        return std::pair(std::abs(std::ssize(reference) - std::ssize(hypothesis)), reference.size());
      }));
  for (int order = 0; order < Bleu::orders; ++order) {
    Ngrams allowed;
    for (const Sentence& reference : references) {
      for (const auto& [ngram, count] : ngrams_of(reference, order + 1)) {
        allowed[ngram] = std::max(allowed[ngram], count);
      }
    }
    counts.matched[order] = count_shared(ngrams_of(hypothesis, order + 1), allowed);
    counts.proposed[order] = std::max<int64_t>(0, std::ssize(hypothesis) - order);
  }
  return counts;
}

}  // namespace

BleuCounts& BleuCounts::operator+=(const BleuCounts& other) {
  for (int order = 0; order < Bleu::orders; ++order) {
    matched[order] += other.matched[order];
    proposed[order] += other.proposed[order];
  }
  reference_length += other.reference_length;
  return *this;
}

/// The geometric mean of the precisions, times exp(1 - r / c) if the hypotheses are too short.
Bleu bleu_of(const BleuCounts& counts) {
  Bleu bleu{.hypothesis_length = counts.proposed[0], .reference_length = counts.reference_length};
  const auto c = static_cast<double>(bleu.hypothesis_length);
  const auto r = static_cast<double>(bleu.reference_length);
  if (c < r) bleu.brevity_penalty = c > 0 ? std::exp(1 - r / c) : 0;
  if (counts.matched[0] == 0) return bleu;

  double stand_in = 1;  // orders without a match count as having 1/2, 1/4, ... of one
  double log_sum = 0;
  for (int order = 0; order < Bleu::orders; ++order) {
    if (counts.proposed[order] == 0) return bleu;
    const double matched =
        counts.matched[order] > 0 ? static_cast<double>(counts.matched[order]) : stand_in /= 2;
    bleu.precisions[order] = 100 * matched / static_cast<double>(counts.proposed[order]);
    log_sum += std::log(bleu.precisions[order] / 100);
  }
  bleu.score = 100 * bleu.brevity_penalty * std::exp(log_sum / Bleu::orders);
  return bleu;
}

Bleu bleu_of(std::span<const BleuCounts> lines) {
  BleuCounts sum;
  for (const BleuCounts& line : lines) sum += line;
  return bleu_of(sum);
}

std::vector<BleuCounts> bleu_counts(const Lines& hypotheses, std::span<const Lines> references,
                                    BleuSettings settings) {
  check_aligned(hypotheses, references);
  const LineTokenizer tokenizer(settings.tokenizer);
  std::unordered_map<std::u32string, char32_t> symbols;
  const auto sentence_of = [&](const std::string& line) {
    Sentence sentence;
    for (const std::u32string& token : tokenizer.tokenize(settings.lowercase ? lower_case(line) : line)) {
      sentence += symbols.try_emplace(token, static_cast<char32_t>(symbols.size())).first->second;
    }
    return sentence;
  };

  std::vector<BleuCounts> counts;
  for (size_t line = 0; line < hypotheses.size(); ++line) {
    std::vector<Sentence> choices;
    for (const Lines& reference : references) choices.push_back(sentence_of(reference[line]));
    counts.push_back(counts_of(sentence_of(hypotheses[line]), choices));
  }
  return counts;
}

Bleu corpus_bleu(const Lines& hypotheses, std::span<const Lines> references, BleuSettings settings) {
  return bleu_of(bleu_counts(hypotheses, references, settings));
}

std::string bleu_signature(int64_t references, BleuSettings settings) {
  return fmt::format("nrefs:{}|case:{}|eff:no|tok:{}|smooth:exp", references,
                     settings.lowercase ? "lc" : "mixed", LineTokenizer(settings.tokenizer).signature());
}

}  // namespace heddle
