/// Copies pairs to a file, so that text from a pipe can be counted, split and read more than once.
#pragma once

#include "io/data/input_pair.hpp"

namespace heddle {

class Spool {
 public:
  /// Drains `pairs` into `file`, which the caller removes.
  Spool(fs::path file, const PairSource& pairs, int64_t hold_out);

  /// Of the pairs that are kept.
  int64_t count() const { return count_; }

  /// Either the held-out pairs, which are evenly spaced and about a tenth at most, or all the others. The
  /// dropped pairs come with both.
  PairSource replay(bool held_out) const;

  /// So many of the pairs that are not held out, or all of them. Even spacing could fall in step with a text
  /// whose domains take turns, so they are picked at random.
  PairSource sample(int64_t size) const;

 private:
  fs::path file_;
  int64_t count_ = 0;
  int64_t held_out_ = 0;
};

}  // namespace heddle
