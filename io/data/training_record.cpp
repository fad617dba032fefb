#include "io/data/training_record.hpp"

#include <nlohmann/json.hpp>

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingRecord, prefixes, usual_source, longest_target, length_ratio)

namespace {

constexpr int64_t sample_pairs = 4096;

/// The least of the values that this share of them does not exceed.
template <class T>
T quantile(std::vector<T> values, double share) {
  const auto place = values.begin() + std::llround(std::ceil(share * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, place);
  return *place;
}

Corpus sample_of(const Supply& supply) {
  const Permutation order(supply.totals.pairs, Random(0).at("record"));
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < std::min(sample_pairs, supply.totals.pairs); ++i) numbers.push_back(order[i]);
  std::ranges::sort(numbers);
  return supply.fetch(numbers);
}

}  // namespace

std::optional<TrainingRecord> training_record_of(const Mixture& data) {
  if (std::ranges::all_of(data.datasets(), &Dataset::is_text)) return std::nullopt;
  TrainingRecord record;
  const std::vector<Supply> supplies = data.supplies();
  for (size_t i = 0; i < supplies.size(); ++i) {
    const Dataset& dataset = data.datasets()[i];
    if (dataset.is_text()) continue;
    if (std::ranges::count(record.prefixes, dataset.prefix()) == 0)
      record.prefixes.push_back(dataset.prefix());
    const int64_t prefix = std::ssize(data.vocabulary().encode(dataset.prefix()));
    const int64_t longest = supplies[i].totals.longest();
    const Corpus sample = sample_of(supplies[i]);
    std::vector<int64_t> sources;
    std::vector<double> ratios;
    for (int64_t k = 0; k < sample.size(); ++k) {
      // A model that was shown split pieces may write them.
      const int64_t target =
          std::ssize(supplies[i].splitter.split(sample[k].target, Random(0).at(k), longest)) - 1;
      sources.push_back(std::max<int64_t>(1, std::ssize(sample[k].source) - 1 - prefix));
      ratios.push_back(static_cast<double>(target - TrainingRecord::slack) /
                       static_cast<double>(sources.back()));
      record.longest_target =
          std::max({record.longest_target, target, supplies[i].totals.longest_target - 1});
    }
    record.usual_source = std::max(record.usual_source, quantile(sources, 0.99));
    record.length_ratio = std::max(record.length_ratio, quantile(ratios, 0.999));
  }
  return record;
}

std::optional<TrainingRecord> common_record(const std::optional<TrainingRecord>& a,
                                            const std::optional<TrainingRecord>& b) {
  if (!a || !b) return a ? a : b;
  TrainingRecord both{a->prefixes, std::min(a->usual_source, b->usual_source),
                      std::max(a->longest_target, b->longest_target),
                      std::max(a->length_ratio, b->length_ratio)};
  std::erase_if(both.prefixes,
                [&](const std::string& prefix) { return std::ranges::count(b->prefixes, prefix) == 0; });
  return both;
}

std::string to_json_text(const std::optional<TrainingRecord>& record) {
  return record ? nlohmann::json(*record).dump() : "";
}

std::optional<TrainingRecord> training_record_from(const std::string& text, const std::string& origin) {
  if (text.empty()) return std::nullopt;
  try {
    return nlohmann::json::parse(text).get<TrainingRecord>();
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the record of its training pairs is damaged: {}", origin, error.what());
  }
}

}  // namespace heddle
