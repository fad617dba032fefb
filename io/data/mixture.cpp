#include "io/data/mixture.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Estimated from evenly spaced pairs.
Totals totals_as_sampled(const DataSource& data) {
  constexpr int64_t sample_pairs = 2048;
  Totals totals = data.totals;
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < totals.pairs; i += divide_up(totals.pairs, sample_pairs)) numbers.push_back(i);
  const Corpus sample = data.fetch(numbers);
  const auto scaled = [&](int64_t tokens, size_t after, const Sentences& before) {
    const double growth = static_cast<double>(after) / static_cast<double>(before.tokens.size());
    return std::llround(static_cast<double>(tokens) * growth);
  };
  const auto grow = [&](int64_t& tokens, const Sentences& side) {
    const size_t split =
        data.subword_sampler.split(side.tokens, Random(0), std::numeric_limits<int64_t>::max()).size();
    tokens = std::min<int64_t>(scaled(tokens, split, side), totals.pairs * totals.longest());
  };
  if (data.builder.objective() != Objective::classification) grow(totals.source_tokens, sample.sources());
  grow(totals.target_tokens, sample.targets());
  if (data.builder.objective() == Objective::translation) return totals;

  const Corpus examples = data.builder.build_all(sample);
  totals.source_tokens = scaled(totals.target_tokens, examples.source_tokens(), sample.targets());
  totals.target_tokens = std::max<int64_t>(
      totals.pairs, scaled(totals.target_tokens, examples.target_tokens(), sample.targets()));
  return totals;
}

}  // namespace

Mixture::Mixture(std::span<const fs::path> folders) : datasets_(folders.begin(), folders.end()) {
  if (datasets_.empty()) throw InputError("a mixture needs a dataset");
  for (size_t i = 1; i < datasets_.size(); ++i) {
    if (datasets_[i].vocabulary().same_tokens(vocabulary())) continue;
    throw InputError("{0} has another vocabulary than {1}; to mix them, prepare it with --vocab {1}",
                     folders[i].string(), folders.front().string());
  }
  for (const Dataset& dataset : datasets_) {
    if (dataset.labels() == labels()) continue;
    throw InputError("{} has the labels {}, but {} has {}; only datasets with the same labels can be mixed",
                     dataset.folder().string(), dataset.labels(), folders.front().string(), labels());
  }
  set_weights({});
  set_sampling(1, 0);
}

const Vocabulary& Mixture::vocabulary() const {
  const auto rank = [](const Dataset& dataset) {
    return std::pair(!dataset.is_text(), dataset.vocabulary().keeps_layout());
  };
  return std::ranges::max_element(datasets_, {}, rank)->vocabulary();
}

void Mixture::set_weights(std::span<const double> weights) {
  std::vector<double> shares(weights.begin(), weights.end());
  if (weights.empty()) {
    for (const Dataset& dataset : datasets_) {
      shares.push_back(static_cast<double>(dataset.training_totals().pairs));
    }
  }
  if (shares.size() != datasets_.size()) {
    throw InputError("the weights number {} and the datasets {}; give one weight for each --data, in order",
                     shares.size(), datasets_.size());
  }
  for (const double weight : shares) {
    if (weight > 0 && std::isfinite(weight)) continue;
    throw InputError("a dataset's weight must be a positive number, and not {}", weight);
  }
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= sum;
  shares_ = std::move(shares);
}

void Mixture::set_sampling(double fraction, double split_probability, ExampleBuilder for_text,
                           ExampleBuilder for_pairs, std::span<const Totals> known) {
  fraction_ = fraction;
  text_builder_ = std::move(for_text);
  pair_builder_ = std::move(for_pairs);
  if (split_probability > 0 && vocabulary().is_imported()) {
    throw InputError(
        "data.split-pieces undoes the merges of a SentencePiece vocabulary, but {} has an imported "
        "tokenizer; leave it at 0",
        datasets_.front().folder().string());
  }
  subword_sampler_ = split_probability > 0
                         ? SubwordSampler(parents_of_pieces(vocabulary()), split_probability)
                         : SubwordSampler();
  sampled_totals_.clear();
  if (known.size() == datasets_.size()) {
    sampled_totals_.assign(known.begin(), known.end());
  } else if (subword_sampler_.splits() || text_builder_.objective() != Objective::translation ||
             pair_builder_.objective() != Objective::translation) {
    for (const DataSource& data : data_sources()) sampled_totals_.push_back(totals_as_sampled(data));
  } else {
    for (const Dataset& dataset : datasets_)
      sampled_totals_.push_back(fraction_of(dataset.training_totals(), fraction));
  }
}

int64_t Mixture::longest() const {
  int64_t longest = 0;
  for (const Dataset& dataset : datasets_)
    longest = std::max(longest, builder_for(dataset).longest(dataset.all_totals()));
  return longest;
}

std::string Mixture::fingerprint() const {
  std::string joined;
  for (const Dataset& dataset : datasets_) joined += (joined.empty() ? "" : "+") + dataset.fingerprint();
  return joined;
}

Totals Mixture::training_totals() const {
  Totals totals;
  for (const Dataset& dataset : datasets_) totals.add(dataset.training_totals());
  return totals;
}

int64_t Mixture::training_bytes() const {
  int64_t bytes = 0;
  for (const Dataset& dataset : datasets_) bytes += dataset.training_bytes();
  return bytes;
}

Totals Mixture::validation_totals() const {
  Totals totals;
  for (const Dataset& dataset : datasets_) {
    for (const std::string& name : dataset.validation_names()) totals.add(dataset.validation_totals(name));
  }
  return totals;
}

double Mixture::source_ratio() const {
  double source = 0;
  double target = 0;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    const Totals& totals = sampled_totals_[i];
    const double probability_of_a_pair = shares_[i] / static_cast<double>(totals.pairs);
    source += probability_of_a_pair * static_cast<double>(totals.source_tokens);
    target += probability_of_a_pair * static_cast<double>(totals.target_tokens);
  }
  return source / target;
}

double Mixture::epochs(DataCursor cursor) const {
  int64_t sampled = 0;
  int64_t all = 0;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    sampled += cursor.in(i).epoch * sampled_totals_[i].pairs + cursor.in(i).pairs;
    all += sampled_totals_[i].pairs;
  }
  return static_cast<double>(sampled) / static_cast<double>(all);
}

std::vector<ValidationSet> Mixture::validation_sets() const {
  std::vector<ValidationSet> sets;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    const Dataset& dataset = datasets_[i];
    const std::string prefix = i == 0 ? "" : fmt::format("data{}.", i + 1);
    for (const std::string& name : dataset.validation_names()) {
      sets.push_back({prefix + name, builder_for(dataset).build_all(dataset.validation(name)),
                      dataset.validation_text(name), dataset.is_parallel()});
    }
  }
  return sets;
}

std::vector<DataSource> Mixture::data_sources(const DataReaders& readers) const {
  constexpr int64_t files_kept_open = 128;
  std::vector<DataSource> sources;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    sources.push_back(
        fraction_of(datasets_[i].data_source(files_kept_open / std::ssize(datasets_), readers), fraction_));
    sources.back().weight = shares_[i];
    sources.back().subword_sampler = subword_sampler_;
    sources.back().builder = builder_for(datasets_[i]);
  }
  return sources;
}

}  // namespace heddle
