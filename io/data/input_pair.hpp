/// A pair of the user's text on its way into a dataset, with where it came from.
#pragma once

#include <functional>

#include "io/data/dataset_files.hpp"

namespace heddle {

/// Why a training pair is left out.
enum class Drop {
  none,
  empty,
  too_long,
  invalid,
  copy,
  duplicate,
  validation,
  excluded,
  ratio,
  unlabelled,
  past_positions
};

struct InputPair {
  TextPair text;
  int64_t line = 0;
  size_t file = 0;  ///< among those that are read as one
  Drop drop = Drop::none;
  std::string detail;      ///< of that cause
  int64_t count = 1;       ///< of the pairs that it stands for: more than one only for consecutive blank ones
  std::string label = {};  ///< of a labelled text, which is the source; a second text is the target

  bool kept() const { return drop == Drop::none; }
};

/// Gives the next pair, or false at the end. Pairs that are dropped come too, so that they can be listed.
using PairSource = std::function<bool(InputPair&)>;

/// The same pairs, each after `change`.
inline PairSource transformed(PairSource pairs, std::function<void(InputPair&)> change) {
  return [pairs = std::move(pairs), change = std::move(change)](InputPair& pair) {
    if (!pairs(pair)) return false;
    change(pair);
    return true;
  };
}

}  // namespace heddle
