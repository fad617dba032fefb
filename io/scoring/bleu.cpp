#include "io/scoring/bleu.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// A line with one symbol for each token.
using Sentence = std::u32string;

struct Counts {
  std::array<int64_t, Bleu::orders> matched{};
  std::array<int64_t, Bleu::orders> proposed{};
  int64_t reference_length = 0;

  void add(const Sentence& hypothesis, std::span<const Sentence> references) {
    // The reference nearest in length counts, and of two the shorter.
    reference_length += std::ssize(*std::ranges::min_element(references, {}, [&](const Sentence& reference) {
      return std::pair(std::abs(std::ssize(reference) - std::ssize(hypothesis)), reference.size());
    }));
    for (int order = 0; order < Bleu::orders; ++order) {
      Ngrams allowed;
      for (const Sentence& reference : references) {
        for (const auto& [ngram, count] : ngrams_of(reference, order + 1)) {
          allowed[ngram] = std::max(allowed[ngram], count);
        }
      }
      matched[order] += count_shared(ngrams_of(hypothesis, order + 1), allowed);
      proposed[order] += std::max<int64_t>(0, std::ssize(hypothesis) - order);
    }
  }
};

/// The geometric mean of the precisions, times exp(1 - r / c) if the hypotheses are too short.
Bleu bleu_of(const Counts& counts) {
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

}  // namespace

Bleu corpus_bleu(const Lines& hypotheses, std::span<const Lines> references, BleuSettings settings) {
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

  Counts counts;
  for (size_t line = 0; line < hypotheses.size(); ++line) {
    std::vector<Sentence> choices;
    for (const Lines& reference : references) choices.push_back(sentence_of(reference[line]));
    counts.add(sentence_of(hypotheses[line]), choices);
  }
  return bleu_of(counts);
}

std::string bleu_signature(int64_t references, BleuSettings settings) {
  return fmt::format("nrefs:{}|case:{}|eff:no|tok:{}|smooth:exp", references,
                     settings.lowercase ? "lc" : "mixed", LineTokenizer(settings.tokenizer).signature());
}

}  // namespace heddle
