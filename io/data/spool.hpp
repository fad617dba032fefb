/// Pairs of lines kept in a file, so that text from a pipe can be read more than once.
#pragma once

#include <functional>

#include "io/data/dataset_files.hpp"

namespace heddle {

/// Gives the next pair, or false at the end.
using PairSource = std::function<bool(TextPair&)>;

class Spool {
 public:
  /// Drains `pairs` into `file`, which the caller removes.
  Spool(fs::path file, const PairSource& pairs);

  /// The same pairs, from the first.
  PairSource replay() const;

 private:
  fs::path file_;
};

}  // namespace heddle
