/// One model, or several whose probabilities are averaged, each with the cache of the batch being decoded.
#pragma once

#include <deque>

#include "model/inference/inference_session.hpp"

namespace heddle {

/// The models lie on the same ranks and have one vocabulary. Their shapes may differ.
class Ensemble {
 public:
  /// All ranks of the job make theirs together.
  explicit Ensemble(std::span<const ModelView> models);

  const Vocabulary& vocabulary() const { return members_.front().replica.vocabulary(); }

  const ModelView& first() const { return members_.front().replica.model(); }

  /// Of the KV caches.
  int64_t cache_bytes() const;

  /// As InferenceSession's.
  void remember(const Batch& batch);
  Prediction predict(const Batch& batch, int64_t count);
  std::vector<float> probabilities(const Batch& batch);

 private:
  struct Member {
    InferenceSession replica;
    KvCache cache;
  };

  std::deque<Member> members_;
};

/// Finite even for a probability that has been rounded to 0.
inline float log_of(float probability) {
  return std::log(std::max(probability, std::numeric_limits<float>::min()));
}

}  // namespace heddle
