/// What a run trains on: one dataset, or several with one vocabulary, mixed by weight.
#pragma once

#include "io/data/dataset.hpp"

namespace heddle {

struct ValidationSet {
  std::string name;
  Corpus pairs;                ///< as the objective makes them
  std::vector<TextPair> text;  ///< the same pairs as they were typed
  bool has_sources = true;     ///< or else it is text in one language, or labelled
};

class Mixture {
 public:
  /// Reads no tokens. Until weights are set, each dataset's weight is its number of pairs.
  explicit Mixture(std::span<const fs::path> folders);

  /// Sets each dataset's share of the pairs that are sampled: a positive number for each, or none at all.
  void set_weights(std::span<const double> weights);

  /// Samples from this `fraction` of each dataset, with this probability of subword regularisation, and
  /// applies one builder to monolingual text and one to the rest. With any of the last three, it reads a
  /// sample, unless another rank has, and gives its `sampled_totals`.
  void set_sampling(double fraction, double split_probability, ExampleBuilder for_text = {},
                    ExampleBuilder for_pairs = {}, std::span<const Totals> known = {});

  std::span<const Dataset> datasets() const { return datasets_; }
  /// They add up to 1.
  std::span<const double> shares() const { return shares_; }

  /// All have the same tokens. It keeps layout if any does, unless there are pairs, which are single lines.
  const Vocabulary& vocabulary() const;
  /// Those of every dataset, which all have the same, or none.
  const std::vector<std::string>& labels() const { return datasets_.front().labels(); }
  const ExampleBuilder& builder_for(const Dataset& dataset) const {
    return dataset.is_text() ? text_builder_ : pair_builder_;
  }
  /// The most tokens on a side of any example, in training or validation.
  int64_t longest() const;
  /// The datasets' fingerprints in order, with + between them. The weights have no part in it.
  std::string fingerprint() const;
  /// Of all the datasets, each counted once.
  Totals training_totals() const;
  int64_t training_bytes() const;
  /// Of all their validation sets.
  Totals validation_totals() const;
  /// The expected totals of one epoch of each dataset, as `set_sampling` has changed them.
  std::span<const Totals> sampled_totals() const { return sampled_totals_; }
  /// The source tokens that a batch is expected to hold for each target token.
  double source_ratio() const;
  /// The pairs sampled up to the cursor, divided by those of one epoch of all datasets.
  double epochs(DataCursor cursor) const;

  /// The first is the main one. Those of the second dataset are named data2.NAME, and so on.
  std::vector<ValidationSet> validation_sets() const;
  std::vector<DataSource> data_sources(const DataReaders& readers = {}) const;

 private:
  std::vector<Dataset> datasets_;
  std::vector<double> shares_;
  double fraction_ = 1;
  SubwordSampler subword_sampler_;
  ExampleBuilder text_builder_;
  ExampleBuilder pair_builder_;
  std::vector<Totals> sampled_totals_;
};

}  // namespace heddle
