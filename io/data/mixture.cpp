#include "io/data/mixture.hpp"

#include <cmath>
#include <numeric>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Judged by pairs from all over the supply.
Totals totals_as_drawn(const DataSource& supply) {
  constexpr int64_t sample_pairs = 2048;
  Totals totals = supply.totals;
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < totals.pairs; i += divide_up(totals.pairs, sample_pairs)) numbers.push_back(i);
  const Corpus sample = supply.fetch(numbers);
  const auto scaled = [&](int64_t tokens, size_t after, const Sentences& before) {
    const double growth = static_cast<double>(after) / static_cast<double>(before.tokens.size());
    return std::llround(static_cast<double>(tokens) * growth);
  };
  const auto grow = [&](int64_t& tokens, const Sentences& side) {
    const size_t split =
        supply.splitter.split(side.tokens, Random(0), std::numeric_limits<int64_t>::max()).size();
    tokens = std::min<int64_t>(scaled(tokens, split, side), totals.pairs * totals.longest());
  };
  grow(totals.source_tokens, sample.sources());
  grow(totals.target_tokens, sample.targets());
  if (supply.task.kind() == Task::Kind::translation) return totals;

  const Corpus posed = supply.task.pose_for_good(sample);
  totals.source_tokens = scaled(totals.target_tokens, posed.source_tokens(), sample.targets());
  totals.target_tokens =
      std::max<int64_t>(totals.pairs, scaled(totals.target_tokens, posed.target_tokens(), sample.targets()));
  return totals;
}

}  // namespace

Mixture::Mixture(std::span<const fs::path> folders) : datasets_(folders.begin(), folders.end()) {
  if (datasets_.empty()) throw InputError("a mixture needs a dataset");
  for (size_t i = 1; i < datasets_.size(); ++i) {
    if (datasets_[i].vocabulary().same_pieces(vocabulary())) continue;
    throw InputError("{0} has another vocabulary than {1}; to mix them, prepare it with --vocab {1}",
                     folders[i].string(), folders.front().string());
  }
  weigh({});
  draw_from(1, 0);
}

const Vocabulary& Mixture::vocabulary() const {
  const auto rank = [](const Dataset& dataset) {
    return std::pair(!dataset.is_text(), dataset.vocabulary().keeps_layout());
  };
  return std::ranges::max_element(datasets_, {}, rank)->vocabulary();
}

void Mixture::weigh(std::span<const double> weights) {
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

void Mixture::draw_from(double fraction, double split_chance, Task task) {
  fraction_ = fraction;
  task_ = std::move(task);
  splitter_ =
      split_chance > 0 ? SubwordSampler(parents_of_pieces(vocabulary()), split_chance) : SubwordSampler();
  drawn_totals_.clear();
  if (splitter_.splits() || task_.kind() != Task::Kind::translation) {
    for (const DataSource& supply : supplies()) drawn_totals_.push_back(totals_as_drawn(supply));
  } else {
    for (const Dataset& dataset : datasets_)
      drawn_totals_.push_back(fraction_of(dataset.training_totals(), fraction));
  }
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

Totals Mixture::validation_totals() const {
  Totals totals;
  for (const Dataset& dataset : datasets_) {
    for (const std::string& name : dataset.validation_names()) totals.add(dataset.validation_totals(name));
  }
  return totals;
}

double Mixture::source_share() const {
  double source = 0;
  double target = 0;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    const Totals& totals = drawn_totals_[i];
    const double chance_of_a_pair = shares_[i] / static_cast<double>(totals.pairs);
    source += chance_of_a_pair * static_cast<double>(totals.source_tokens);
    target += chance_of_a_pair * static_cast<double>(totals.target_tokens);
  }
  return source / target;
}

double Mixture::passes(DataCursor cursor) const {
  int64_t drawn = 0;
  int64_t all = 0;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    drawn += cursor.in(i).epoch * drawn_totals_[i].pairs + cursor.in(i).pairs;
    all += drawn_totals_[i].pairs;
  }
  return static_cast<double>(drawn) / static_cast<double>(all);
}

std::vector<ValidationSet> Mixture::validation_sets() const {
  std::vector<ValidationSet> sets;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    const Dataset& dataset = datasets_[i];
    const std::string prefix = i == 0 ? "" : fmt::format("data{}.", i + 1);
    for (const std::string& name : dataset.validation_names()) {
      Corpus pairs = dataset.validation(name);
      if (dataset.is_text()) pairs = task_.pose_for_good(pairs);
      sets.push_back({prefix + name, std::move(pairs), dataset.validation_text(name), !dataset.is_text()});
    }
  }
  return sets;
}

std::vector<DataSource> Mixture::supplies() const {
  constexpr int64_t files_kept_open = 128;
  std::vector<DataSource> supplies;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    supplies.push_back(fraction_of(datasets_[i].supply(files_kept_open / std::ssize(datasets_)), fraction_));
    supplies.back().weight = shares_[i];
    supplies.back().splitter = splitter_;
    if (datasets_[i].is_text()) supplies.back().task = task_;
  }
  return supplies;
}

}  // namespace heddle
