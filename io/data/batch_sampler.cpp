#include "io/data/batch_sampler.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

BatchSampler::BatchSampler(std::vector<DataSource> sources, DataCursor cursor, int64_t batch_tokens,
                           uint64_t seed)
    : cursor_(std::move(cursor)),
      batch_tokens_(batch_tokens),
      splits_(Random(seed).at("splits")),
      masks_(Random(seed).at("masks")) {
  if (cursor_.other_datasets.size() >= sources.size()) {
    throw Error("a cursor in {} datasets cannot go on in {}", cursor_.other_datasets.size() + 1,
                sources.size());
  }
  cursor_.other_datasets.resize(sources.size() - 1);
  Random key = Random(seed).at("order");
  for (DataSource& data : sources) {
    shuffles_.emplace_back(std::move(data), key);
    key = key.at("further");
  }
}

GlobalBatch BatchSampler::next() {
  const auto ids = std::make_shared<Corpus>();
  for (const int64_t most = budget();;) {
    const size_t dataset = next_dataset();
    DatasetPosition& position = cursor_.in(dataset);
    const SampledPair pair = pair_at(dataset, position);
    if (ids->size() > 0 && ids->target_tokens() + std::ssize(pair.target) > most) break;
    ids->add(pair.pair());
    position.tokens += pair.stored_target_tokens;
    if (++position.pairs < shuffles_[dataset].data().totals.pairs) continue;
    position = {.epoch = position.epoch + 1};
    if (!is_mixture()) break;
  }
  GlobalBatch batch{.next = cursor_, .ids = ids};
  for (int64_t i = 0; i < ids->size(); ++i) batch.pairs.push_back((*ids)[i]);
  return batch;
}

/// Splitting makes no sentence longer than the dataset's longest, which memory was reserved for, and no
/// target longer than a batch.
BatchSampler::SampledPair BatchSampler::pair_at(size_t dataset, const DatasetPosition& position) {
  const Pair stored = shuffles_[dataset].at(position);
  const DataSource& data = shuffles_[dataset].data();
  const int64_t longest = data.totals.longest();
  const auto here = [&](Random stream) { return stream.at(dataset).at(position.epoch).at(position.pairs); };
  const Random key = here(splits_);
  const Objective objective = data.builder.objective();
  // A prompt and its answer are one sequence.
  const auto room_beside = [&](std::span<const int32_t> other) {
    return objective == Objective::answer ? std::min(longest, data.totals.longest_pair - std::ssize(other))
                                          : longest;
  };
  Example split;
  split.source =
      objective == Objective::classification
          ? std::vector(stored.source.begin(), stored.source.end())
          : data.subword_sampler.split(stored.source, key.at("source"), room_beside(stored.target));
  split.target = data.subword_sampler.split(stored.target, key.at("target"),
                                            std::min(room_beside(split.source), batch_tokens_));
  return {data.builder.build(std::move(split), here(masks_)), std::ssize(stored.target)};
}

/// The target tokens left in the epoch. The count is exact unless they fill two batches.
int64_t BatchSampler::tokens_left() {
  const DataSource& data = shuffles_.front().data();
  const bool counted = data.tokens_are_counted && data.builder.keeps_target_length();
  // Until it is looked at, a pair counts for the least that it can have.
  int64_t left = counted ? data.totals.target_tokens - cursor_.tokens : data.totals.pairs - cursor_.pairs;
  if (counted && !data.subword_sampler.splits()) return left;
  for (DatasetPosition position = cursor_.in(0);
       position.pairs < data.totals.pairs && left / 2 < batch_tokens_; ++position.pairs) {
    const SampledPair pair = pair_at(0, position);
    left += std::ssize(pair.target) - (counted ? pair.stored_target_tokens : 1);
  }
  return left;
}

/// The target tokens that the next batch may hold.
int64_t BatchSampler::budget() {
  if (is_mixture()) return batch_tokens_;
  const int64_t left = tokens_left();
  const bool last_two = left > batch_tokens_ && left / 2 < batch_tokens_;
  return last_two ? divide_up(left, 2) : batch_tokens_;
}

/// The multiples of the golden ratio fall evenly over [0, 1), so any range of pairs follows the weights.
size_t BatchSampler::next_dataset() {
  constexpr uint64_t golden_fraction = 0x9E3779B97F4A7C15;  // of 2^64
  uint64_t sampled = 0;
  double all_weights = 0;
  for (size_t i = 0; i < shuffles_.size(); ++i) {
    sampled += cursor_.in(i).epoch * shuffles_[i].data().totals.pairs + cursor_.in(i).pairs;
    all_weights += shuffles_[i].data().weight;
  }
  double point = static_cast<double>(sampled * golden_fraction) * 0x1p-64 * all_weights;
  size_t dataset = 0;
  while (dataset + 1 < shuffles_.size() && (point -= shuffles_[dataset].data().weight) >= 0) ++dataset;
  return dataset;
}

}  // namespace heddle
