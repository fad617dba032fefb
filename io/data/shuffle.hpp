/// A dataset's pairs in the order of its passes, of which only a window is in memory.
#pragma once

#include <functional>

#include "io/data/corpus.hpp"
#include "io/data/cursor.hpp"
#include "io/data/splitter.hpp"
#include "io/data/task.hpp"

namespace heddle {

/// Pairs that can be fetched by their numbers, wherever they are kept.
struct Supply {
  Totals totals;
  std::function<Corpus(std::span<const int64_t> ascending)> fetch;
  double weight = 1;               ///< in a mixture, pairs are drawn in proportion to it
  Splitter splitter;               ///< of the pairs as they are drawn
  bool tokens_are_counted = true;  ///< or else estimated, in the totals
  Task task = {};                  ///< what is made of them after that
};

/// Its copies share the corpus.
Supply supply_of(Corpus corpus);

/// A share of the pairs, and at least one. They are picked at random but by no run's seed, and a larger
/// fraction holds all those of a smaller one.
Supply fraction_of(Supply whole, double fraction);
Totals fraction_of(Totals whole, double fraction);

/// Each pass is a permutation of all the pairs, so the window's size has no part in the order.
class Shuffle {
 public:
  static constexpr int64_t window_pairs = 4096;

  Shuffle(Supply supply, Random key) : supply_(std::move(supply)), key_(key) {}

  const Supply& supply() const { return supply_; }

  /// The pair that comes next at this bookmark. It lasts until the next call.
  Pair at(const Bookmark& mark);

 private:
  void move_window(const Bookmark& mark);

  Supply supply_;
  Random key_;
  int64_t pass_ = 0;
  Range window_;  ///< of that pass's places
  Corpus pairs_;  ///< the window's
};

}  // namespace heddle
