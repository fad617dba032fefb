/// What a run trains on: one dataset, or several with one vocabulary, mixed by weight.
#pragma once

#include "io/data/dataset.hpp"

namespace heddle {

struct ValidationSet {
  std::string name;
  Corpus pairs;
  std::vector<TextPair> text;  ///< the same pairs as they were typed
  bool has_sources = true;     ///< or else it is text in one language, and the pairs are its task's
};

class Mixture {
 public:
  /// Reads no tokens. Until it is weighed, each dataset counts for as many pairs as it has.
  explicit Mixture(std::span<const fs::path> folders);

  /// Sets each dataset's share of the pairs that are drawn: a positive number for each, or none at all.
  void set_weights(std::span<const double> weights);

  /// Has this `fraction` of each dataset drawn from, the pieces split with this chance as they are drawn, and
  /// this task posed on text in one language. Either of the last two reads a sample.
  void set_sampling(double fraction, double split_chance, Task task = {});

  std::span<const Dataset> datasets() const { return datasets_; }
  /// They add up to 1.
  std::span<const double> shares() const { return shares_; }

  /// All have the same pieces. It keeps layout if any does, unless there are pairs, which are single lines.
  const Vocabulary& vocabulary() const;
  /// The datasets' fingerprints in order, with + between them. The weights have no part in it.
  std::string fingerprint() const;
  /// Of all the datasets, each counted once.
  Totals training_totals() const;
  /// Of all their validation sets.
  Totals validation_totals() const;
  /// What a pass over each dataset is expected to give, or over its fraction, as it is drawn.
  std::span<const Totals> sampled_totals() const { return sampled_totals_; }
  /// The source tokens that a batch is expected to hold for each target token.
  double source_share() const;
  /// The pairs drawn up to the cursor, as a multiple of those that are drawn from.
  double epochs(DataCursor cursor) const;

  /// The first is the main one. Those of the second dataset are named data2.NAME, and so on.
  std::vector<ValidationSet> validation_sets() const;
  std::vector<DataSource> data_sources() const;

 private:
  std::vector<Dataset> datasets_;
  std::vector<double> shares_;
  double fraction_ = 1;
  SubwordSampler subword_sampler_;
  Task task_;
  std::vector<Totals> sampled_totals_;
};

}  // namespace heddle
