#include "model/inference/ensemble.hpp"

#include <numeric>

#include "model/kernels/best_candidates.hpp"
#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// Of equal ones, the lower id first.
void find_likeliest(std::span<const float> probabilities, std::span<Candidate> best) {
  std::ranges::fill(best, Candidate{-1, 0});
  for (int32_t id = 0; id < std::ssize(probabilities); ++id) offer({probabilities[id], id}, best);
  for (Candidate& candidate : best) candidate.logit = log_of(candidate.logit);
}

}  // namespace

Ensemble::Ensemble(std::span<const ModelView> models) {
  for (const ModelView& model : models)
    members_.push_back({InferenceSession(model), KvCache(model.engine.device)});
}

int64_t Ensemble::cache_bytes() const {
  int64_t bytes = 0;
  for (const Member& member : members_) bytes += member.cache.bytes();
  return bytes;
}

void Ensemble::remember(const Batch& batch) {
  for (Member& member : members_) member.replica.remember(batch, member.cache);
}

std::vector<float> Ensemble::probabilities(const Batch& batch) {
  std::vector<float> mean = members_.front().replica.probabilities(batch, members_.front().cache);
  for (size_t i = 1; i < members_.size(); ++i) {
    const std::vector<float> more = members_[i].replica.probabilities(batch, members_[i].cache);
    const float share = 1 / static_cast<float>(i + 1);
    std::ranges::transform(mean, more, mean.begin(),
                           [share](float a, float b) { return a + share * (b - a); });
  }
  return mean;
}

/// The logarithms of the mean probabilities stand for the logits.
Prediction Ensemble::predict(const Batch& batch, int64_t count) {
  if (members_.size() == 1) return members_.front().replica.predict(batch, &members_.front().cache, count);
  const std::vector<float> mean = probabilities(batch);
  const int64_t pieces = vocabulary().size();
  const int64_t rows = std::ssize(mean) / pieces;
  Prediction prediction{std::vector<Candidate>(rows * count), std::vector<LogitSummary>(rows)};
  in_parallel(std::ssize(batch.target), [&](Range part, int) {
    for (int64_t r = part.begin; r < part.end; ++r) {
      const std::span<const float> row = std::span(mean).subspan(r * pieces, pieces);
      find_likeliest(row, std::span(prediction.best).subspan(r * count, count));
      prediction.summaries[r] = {.max = 0,
                                 .sum_exp = 1,
                                 .sum = std::reduce(row.begin(), row.end()),
                                 .label = log_of(row[batch.target[r].label])};
    }
  });
  return prediction;
}

}  // namespace heddle
