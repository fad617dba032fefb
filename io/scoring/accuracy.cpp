#include "io/scoring/accuracy.hpp"

#include <map>

namespace heddle {

/// F1 = 2 · right / (predicted + true).
ClassScores class_scores(std::span<const std::int32_t> predicted, std::span<const std::int32_t> truth) {
  std::map<std::int32_t, double> named;
  std::map<std::int32_t, double> right;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    ++named[predicted[i]];
    ++named[truth[i]];
    if (predicted[i] == truth[i]) ++right[truth[i]];
  }
  ClassScores sums{};
  for (const auto& [one, count] : right) {
    sums.accuracy += count;
    sums.macro_f1 += 2 * count / named[one];
  }
  return {sums.accuracy / static_cast<double>(truth.size()),
          sums.macro_f1 / static_cast<double>(named.size())};
}

}  // namespace heddle
