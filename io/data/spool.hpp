/// Pairs kept in a file, so that text from a pipe can be read more than once.
#pragma once

#include "io/data/input_pair.hpp"

namespace heddle {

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
