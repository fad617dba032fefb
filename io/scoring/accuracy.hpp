/// How well predicted classes match the true ones.
#pragma once

#include <cstdint>
#include <span>

namespace heddle {

/// Both from 0 to 1.
struct ClassScores {
  double accuracy;
  double
      macro_f1;  ///< the mean F1 of the classes that are true or predicted at least once, as in scikit-learn
};

/// There must be as many of each, and at least one.
ClassScores class_scores(std::span<const std::int32_t> predicted, std::span<const std::int32_t> truth);

}  // namespace heddle
