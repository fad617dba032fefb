#include "io/data/mixture.hpp"

#include <cmath>
#include <numeric>

#include "parallel/core/messages.hpp"

namespace heddle {

Mixture::Mixture(std::span<const fs::path> folders) : datasets_(folders.begin(), folders.end()) {
  if (datasets_.empty()) throw InputError("a mixture needs a dataset");
  for (size_t i = 1; i < datasets_.size(); ++i) {
    if (datasets_[i].vocabulary().same_pieces(vocabulary())) continue;
    throw InputError("{0} has another vocabulary than {1}; to mix them, prepare it with --vocab {1}",
                     folders[i].string(), folders.front().string());
  }
  weigh({});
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
    const Totals& totals = datasets_[i].training_totals();
    const double chance_of_a_pair = shares_[i] / static_cast<double>(totals.pairs);
    source += chance_of_a_pair * static_cast<double>(totals.source_tokens);
    target += chance_of_a_pair * static_cast<double>(totals.target_tokens);
  }
  return source / target;
}

std::vector<ValidationSet> Mixture::validation_sets() const {
  std::vector<ValidationSet> sets;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    const Dataset& dataset = datasets_[i];
    const std::string prefix = i == 0 ? "" : fmt::format("data{}.", i + 1);
    for (const std::string& name : dataset.validation_names()) {
      sets.push_back({prefix + name, dataset.validation(name), dataset.validation_text(name)});
    }
  }
  return sets;
}

std::vector<Supply> Mixture::supplies() const {
  constexpr int64_t files_kept_open = 128;
  std::vector<Supply> supplies;
  for (size_t i = 0; i < datasets_.size(); ++i) {
    supplies.push_back(datasets_[i].supply(files_kept_open / std::ssize(datasets_)));
    supplies.back().weight = shares_[i];
  }
  return supplies;
}

}  // namespace heddle
