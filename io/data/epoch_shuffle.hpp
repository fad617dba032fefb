/// Shuffles a dataset anew for each epoch, with only a window of its pairs in memory.
#pragma once

#include <functional>

#include "io/data/corpus.hpp"
#include "io/data/data_cursor.hpp"
#include "io/data/example_builder.hpp"
#include "io/data/subword_sampler.hpp"

namespace heddle {

/// Pairs that can be fetched by their numbers, wherever they are kept.
struct DataSource {
  static constexpr int64_t usual_window_pairs = 4096;

  Totals totals;
  std::function<Corpus(std::span<const int64_t> ascending)> fetch;
  double weight = 1;                          ///< in a mixture, pairs are sampled in proportion to it
  SubwordSampler subword_sampler;             ///< applied to each pair as it is sampled
  bool tokens_are_counted = true;             ///< or else estimated, in the totals
  ExampleBuilder builder = {};                ///< applied after that
  int64_t window_pairs = usual_window_pairs;  ///< that are fetched at a time
};

/// A share of the pairs, and at least one. They are picked at random but by no run's seed, and a larger
/// fraction holds all those of a smaller one.
DataSource fraction_of(DataSource whole, double fraction);
Totals fraction_of(Totals whole, double fraction);

/// Each epoch is a permutation of all the pairs, so the window's size has no part in the order.
class EpochShuffle {
 public:
  EpochShuffle(DataSource data, Random key) : data_(std::move(data)), key_(key) {}

  const DataSource& data() const { return data_; }

  /// The pair that comes next at this position. The view is valid until the next call.
  Pair at(const DatasetPosition& position);

 private:
  void move_window(const DatasetPosition& position);

  DataSource data_;
  Random key_;
  int64_t epoch_ = 0;
  Range window_;  ///< of positions in that epoch
  Corpus pairs_;  ///< the window's
};

}  // namespace heddle
