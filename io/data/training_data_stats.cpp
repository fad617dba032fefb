#include "io/data/training_data_stats.hpp"

#include <nlohmann/json.hpp>

#include "io/data/permutation.hpp"
#include "io/text/task_prefix.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingDataStats, prefixes, usual_source, longest_target, length_ratio,
                                   tags, has_line_ends)

namespace {

constexpr int64_t sample_pairs = 4096;
constexpr const char* shortens_key = "shortens";
constexpr const char* has_second_texts_key = "has_second_texts";

/// The least of the values that this share of them does not exceed.
template <class T>
T quantile(std::vector<T> values, double share) {
  const auto place = values.begin() + std::llround(std::ceil(share * static_cast<double>(values.size()))) - 1;
  std::ranges::nth_element(values, place);
  return *place;
}

Corpus sample_of(const DataSource& data) {
  const Permutation order(data.totals.pairs, Random(0).at("record"));
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < std::min(sample_pairs, data.totals.pairs); ++i) numbers.push_back(order[i]);
  std::ranges::sort(numbers);
  return data.fetch(numbers);
}

/// None unless a tenth of the pairs have one, since a few sources of any corpus begin with such a word.
std::set<std::string> tags_in(const Corpus& sample, const Vocabulary& vocabulary, size_t prefix) {
  constexpr size_t opening_tokens = 32;
  const auto tags_of = [&](std::span<const int32_t> ids) {
    return leading_tags(vocabulary.decode(ids.first(std::min(ids.size(), opening_tokens))));
  };
  std::set<std::string> tags;
  int64_t tagged = 0;
  for (int64_t i = 0; i < sample.size(); ++i) {
    const std::span source = sample[i].source.subspan(vocabulary.source_specials().before.size());
    const std::vector<std::string> own = tags_of(source.subspan(source.size() > prefix ? prefix : 0));
    if (own.empty() || !tags_of(vocabulary.target_specials().inside(sample[i].target)).empty()) continue;
    tags.insert(own.begin(), own.end());
    ++tagged;
  }
  return 10 * tagged >= sample.size() ? tags : std::set<std::string>();
}

bool sample_has_line_ends(const Dataset& dataset, const DataReaders& readers) {
  if (!dataset.vocabulary().keeps_layout()) return false;
  const Corpus sample = sample_of(dataset.data_source(1, readers));
  const std::set<int32_t> ids(sample.targets().tokens.begin(), sample.targets().tokens.end());
  return dataset.vocabulary().decode_document(std::vector(ids.begin(), ids.end())).find('\n') !=
         std::string::npos;
}

}  // namespace

std::optional<TrainingDataStats> data_stats_of(const Mixture& data, const DataReaders& readers) {
  if (!data.labels().empty()) {
    return TrainingDataStats{
        .prefixes = {""},
        .usual_source = data.training_totals().longest(),
        .has_second_texts = std::ranges::any_of(data.datasets(), &Dataset::has_second_texts)};
  }
  if (std::ranges::all_of(data.datasets(), &Dataset::is_text)) {
    const auto has_line_ends = [&](const Dataset& one) { return sample_has_line_ends(one, readers); };
    if (std::ranges::none_of(data.datasets(), has_line_ends)) return std::nullopt;
    return TrainingDataStats{
        .prefixes = {""}, .usual_source = data.training_totals().longest(), .has_line_ends = true};
  }
  const int64_t source_specials = data.vocabulary().source_specials().count();
  // A decoder writes those that come before a target, as it does the target's own tokens.
  const int64_t target_specials = std::ssize(data.vocabulary().target_specials().after);
  TrainingDataStats record;
  const std::vector<DataSource> data_sources = data.data_sources(readers);
  for (size_t i = 0; i < data_sources.size(); ++i) {
    const Dataset& dataset = data.datasets()[i];
    if (data.builder_for(dataset).objective() == Objective::answer)
      record.has_line_ends = record.has_line_ends || sample_has_line_ends(dataset, readers);
    if (dataset.is_text()) continue;
    if (std::ranges::count(record.prefixes, dataset.prefix()) == 0)
      record.prefixes.push_back(dataset.prefix());
    const int64_t prefix = std::ssize(data.vocabulary().encode(dataset.prefix()));
    const int64_t longest = data_sources[i].totals.longest();
    const Corpus sample = sample_of(data_sources[i]);
    std::vector<int64_t> sources;
    std::vector<double> ratios;
    int64_t shortened = 0;
    for (int64_t k = 0; k < sample.size(); ++k) {
      // A model that was trained with subword regularisation may write the smaller tokens.
      const int64_t target =
          std::ssize(data_sources[i].subword_sampler.split(sample[k].target, Random(0).at(k), longest)) -
          target_specials;
      sources.push_back(std::max<int64_t>(1, std::ssize(sample[k].source) - source_specials - prefix));
      shortened += 2 * target < sources.back() ? 1 : 0;
      ratios.push_back(static_cast<double>(target - TrainingDataStats::slack) /
                       static_cast<double>(sources.back()));
      record.longest_target =
          std::max({record.longest_target, target, data_sources[i].totals.longest_target - target_specials});
    }
    record.shortens |= 2 * shortened > sample.size();
    record.tags.merge(tags_in(sample, data.vocabulary(), prefix));
    record.usual_source = std::max(record.usual_source, quantile(sources, 0.99));
    record.length_ratio = std::max(record.length_ratio, quantile(ratios, 0.999));
  }
  return record;
}

std::optional<TrainingDataStats> common_record(const std::optional<TrainingDataStats>& a,
                                               const std::optional<TrainingDataStats>& b) {
  if (!a || !b) return a ? a : b;
  TrainingDataStats both{a->prefixes,
                         std::min(a->usual_source, b->usual_source),
                         std::max(a->longest_target, b->longest_target),
                         std::max(a->length_ratio, b->length_ratio),
                         a->tags,
                         a->has_line_ends || b->has_line_ends,
                         a->shortens || b->shortens};
  both.tags.insert(b->tags.begin(), b->tags.end());
  std::erase_if(both.prefixes,
                [&](const std::string& prefix) { return std::ranges::count(b->prefixes, prefix) == 0; });
  return both;
}

std::string to_json_text(const std::optional<TrainingDataStats>& record) {
  if (!record) return "";
  nlohmann::json json = *record;
  if (record->shortens) json[shortens_key] = true;
  if (record->has_second_texts) json[has_second_texts_key] = *record->has_second_texts;
  return json.dump();
}

std::optional<TrainingDataStats> data_stats_from(const std::string& text, const std::string& origin) {
  if (text.empty()) return std::nullopt;
  try {
    const auto json = nlohmann::json::parse(text);
    auto record = json.get<TrainingDataStats>();
    record.shortens = json.value(shortens_key, false);
    if (json.contains(has_second_texts_key))
      record.has_second_texts = json.at(has_second_texts_key).get<bool>();
    return record;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the record of its training data is damaged: {}", origin, error.what());
  }
}

}  // namespace heddle
