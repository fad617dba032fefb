#include "io/scoring/chrf.hpp"

#include <array>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

constexpr int orders = 6;
constexpr double beta_squared = 4;

/// Of the n-grams of one order.
struct NgramCounts {
  int64_t proposed = 0;
  int64_t expected = 0;
  int64_t matched = 0;
};

using CharacterCounts = std::array<NgramCounts, orders>;

std::u32string letters_of(const std::string& line, bool lowercase) {
  std::u32string letters = code_points(lowercase ? lower_case(line) : line);
  std::erase_if(letters, is_space);
  return letters;
}

CharacterCounts compare(const std::u32string& hypothesis, const std::u32string& reference) {
  CharacterCounts counts;
  // An order that the reference is too short for is not held against the hypothesis.
  for (int order = 0; order < orders && order < std::ssize(reference); ++order) {
    counts[order] = {std::max<int64_t>(0, std::ssize(hypothesis) - order), std::ssize(reference) - order,
                     count_shared(ngrams_of(hypothesis, order + 1), ngrams_of(reference, order + 1))};
  }
  return counts;
}

/// (1 + β²) P R / (β² P + R), where P and R are means over the orders that both sides have.
double f_score(const CharacterCounts& counts) {
  double precision = 0;
  double recall = 0;
  int present = 0;
  for (const NgramCounts& order : counts) {
    if (order.proposed == 0 || order.expected == 0) continue;
    precision += static_cast<double>(order.matched) / static_cast<double>(order.proposed);
    recall += static_cast<double>(order.matched) / static_cast<double>(order.expected);
    ++present;
  }
  if (precision == 0) return 0;
  precision /= present;
  recall /= present;
  return 100 * ((1 + beta_squared) * precision * recall / (beta_squared * precision + recall));
}

}  // namespace

double corpus_chrf(const Lines& hypotheses, std::span<const Lines> references, bool lowercase) {
  check_aligned(hypotheses, references);
  CharacterCounts total;
  for (size_t line = 0; line < hypotheses.size(); ++line) {
    const std::u32string hypothesis = letters_of(hypotheses[line], lowercase);
    std::vector<CharacterCounts> choices;
    for (const Lines& reference : references) {
      choices.push_back(compare(hypothesis, letters_of(reference[line], lowercase)));
    }
    const CharacterCounts& best = *std::ranges::max_element(choices, {}, f_score);
    for (int order = 0; order < orders; ++order) {
      total[order].proposed += best[order].proposed;
      total[order].expected += best[order].expected;
      total[order].matched += best[order].matched;
    }
  }
  return f_score(total);
}

}  // namespace heddle
