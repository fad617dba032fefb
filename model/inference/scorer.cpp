#include "model/inference/scorer.hpp"

#include <numeric>

#include "model/inference/assignment.hpp"

namespace heddle {

std::vector<double> Scorer::score(const Sentences& sources, const Sentences& targets) {
  std::vector<int64_t> lengths(sources.size());
  for (int64_t i = 0; i < sources.size(); ++i) lengths[i] = std::ssize(sources[i]) + std::ssize(targets[i]);
  return spread(model_, lengths,
                [&](const Assignment& assignment) { return score_in_batches(sources, targets, assignment); });
}

std::vector<double> Scorer::score_in_batches(const Sentences& sources, const Sentences& targets,
                                             std::span<const int64_t> assignment) {
  std::vector<double> scores(assignment.size());
  for (int64_t next = 0; next < std::ssize(assignment);) {
    Batch batch;
    do {
      batch.add_pair(sources[assignment[next]], targets[assignment[next]], next);
    } while (++next < std::ssize(assignment) &&
             std::max(std::ssize(batch.source), std::ssize(batch.target)) < batch_tokens_);
    const std::vector<float> surprisals = replica_.surprisals(batch);
    for (size_t row = 0; row < surprisals.size(); ++row)
      scores[batch.target[row].sentence] -= surprisals[row];
  }
  require_finite(std::reduce(scores.begin(), scores.end()));
  return scores;
}

}  // namespace heddle
