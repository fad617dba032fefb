#include "io/data/batch_sampler.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

BatchSampler::BatchSampler(std::vector<DataSource> supplies, DataCursor cursor, int64_t batch_tokens,
                           uint64_t seed)
    : cursor_(std::move(cursor)),
      batch_tokens_(batch_tokens),
      splits_(Random(seed).at("splits")),
      masks_(Random(seed).at("masks")) {
  if (cursor_.further.size() >= supplies.size()) {
    throw Error("a cursor in {} datasets cannot go on in {}", cursor_.further.size() + 1, supplies.size());
  }
  cursor_.further.resize(supplies.size() - 1);
  Random key = Random(seed).at("order");
  for (DataSource& supply : supplies) {
    shuffles_.emplace_back(std::move(supply), key);
    key = key.at("further");
  }
}

GlobalBatch BatchSampler::next() {
  const auto ids = std::make_shared<Corpus>();
  for (const int64_t most = budget();;) {
    const size_t turn = whose_turn();
    DatasetPosition& mark = cursor_.in(turn);
    const Drawn pair = pair_at(turn, mark);
    if (ids->size() > 0 && ids->target_tokens() + std::ssize(pair.target) > most) break;
    ids->add(pair.pair());
    mark.tokens += pair.stored_target_tokens;
    if (++mark.pairs < shuffles_[turn].supply().totals.pairs) continue;
    mark = {.epoch = mark.epoch + 1};
    if (!is_mixture()) break;
  }
  GlobalBatch draw{.next = cursor_, .ids = ids};
  for (int64_t i = 0; i < ids->size(); ++i) draw.pairs.push_back((*ids)[i]);
  return draw;
}

/// No sentence outgrows the dataset's longest, which memory was reserved for, and no target a batch.
BatchSampler::Drawn BatchSampler::pair_at(size_t dataset, const DatasetPosition& mark) {
  const Pair stored = shuffles_[dataset].at(mark);
  const DataSource& supply = shuffles_[dataset].supply();
  const int64_t longest = supply.totals.longest();
  const auto here = [&](Random stream) { return stream.at(dataset).at(mark.epoch).at(mark.pairs); };
  const Random key = here(splits_);
  Example split{supply.splitter.split(stored.source, key.at("source"), longest),
                supply.splitter.split(stored.target, key.at("target"), std::min(longest, batch_tokens_))};
  return {supply.task.pose(std::move(split), here(masks_)), std::ssize(stored.target)};
}

/// The target tokens that the pass has yet to give: exactly, unless they fill two batches.
int64_t BatchSampler::tokens_left() {
  const DataSource& supply = shuffles_.front().supply();
  const bool counted = supply.tokens_are_counted && supply.task.kind() != Task::Kind::spans;
  // Until it is looked at, a pair counts for the least that it can have.
  int64_t left = counted ? supply.totals.target_tokens - cursor_.tokens : supply.totals.pairs - cursor_.pairs;
  if (counted && !supply.splitter.splits()) return left;
  for (DatasetPosition mark = cursor_.in(0); mark.pairs < supply.totals.pairs && left / 2 < batch_tokens_;
       ++mark.pairs) {
    const Drawn pair = pair_at(0, mark);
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

/// The multiples of the golden ratio fall evenly over [0, 1), so any run of pairs keeps close to the weights.
size_t BatchSampler::whose_turn() {
  constexpr uint64_t golden_fraction = 0x9E3779B97F4A7C15;  // of 2^64
  uint64_t drawn = 0;
  double all_weights = 0;
  for (size_t i = 0; i < shuffles_.size(); ++i) {
    drawn += cursor_.in(i).epoch * shuffles_[i].supply().totals.pairs + cursor_.in(i).pairs;
    all_weights += shuffles_[i].supply().weight;
  }
  double point = static_cast<double>(drawn * golden_fraction) * 0x1p-64 * all_weights;
  size_t turn = 0;
  while (turn + 1 < shuffles_.size() && (point -= shuffles_[turn].supply().weight) >= 0) ++turn;
  return turn;
}

}  // namespace heddle
