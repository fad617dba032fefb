#include "trainer/decoding/scorer.hpp"

#include <numeric>

#include "trainer/decoding/spread.hpp"

namespace heddle {

std::vector<double> Scorer::score(const Sentences& sources, const Sentences& targets) {
  std::vector<int64_t> lengths(sources.size());
  for (int64_t i = 0; i < sources.size(); ++i) lengths[i] = std::ssize(sources[i]) + std::ssize(targets[i]);
  return spread(model_, lengths, [&](const Hand& hand) { return score_in_batches(sources, targets, hand); });
}

std::vector<double> Scorer::score_in_batches(const Sentences& sources, const Sentences& targets,
                                             std::span<const int64_t> hand) {
  std::vector<double> scores(hand.size());
  for (int64_t next = 0; next < std::ssize(hand);) {
    Batch batch;
    do {
      batch.add_pair(sources[hand[next]], targets[hand[next]], next);
    } while (++next < std::ssize(hand) &&
             std::max(std::ssize(batch.source), std::ssize(batch.target)) < batch_tokens_);
    const std::vector<float> surprisals = replica_.surprisals(batch);
    for (size_t row = 0; row < surprisals.size(); ++row)
      scores[batch.target[row].sentence] -= surprisals[row];
  }
  require_finite(std::reduce(scores.begin(), scores.end()));
  return scores;
}

}  // namespace heddle
