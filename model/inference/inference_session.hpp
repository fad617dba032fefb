/// Forward passes over batches of any size, through the ranks that hold one copy of the model. They all give
/// the same batch, and all get the same result on the host.
#pragma once

#include "model/core/dry_run.hpp"
#include "model/inference/model_view.hpp"

namespace heddle {

/// An error that all the ranks of one replica throw at the same point.
class InferenceError : public Error {
 public:
  using Error::Error;
};

inline void require_finite(double sum) {
  if (!std::isfinite(sum))
    throw InferenceError("the model's output is not finite: its training had diverged");
}

/// Over the whole vocabulary, for each of LmHead's rows, padding included.
struct Prediction {
  std::vector<Candidate> best;  ///< [rows, count], the best first
  std::vector<LogitSummary> summaries;
};

class InferenceSession {
 public:
  /// All ranks of the job make theirs together.
  explicit InferenceSession(const ModelView& model);

  const ModelView& model() const { return model_; }
  const Vocabulary& vocabulary() const { return model_.vocabulary; }

  const Communicator& members() const { return members_; }

  /// `count` is at most the size of the vocabulary.
  Prediction predict(Batch batch, KvCache* cache, int64_t count);

  /// Only puts the batch's keys and values into the cache.
  void remember(Batch batch, KvCache& cache);

  /// The last layer's output for each target row, padding included: [rows, d_model].
  std::vector<float> states(Batch batch);

  /// Of every piece, for each target row, padding included: [rows, vocabulary].
  std::vector<float> probabilities(Batch batch, KvCache& cache);

  /// -ln P of each target row's label.
  std::vector<float> surprisals(Batch batch);

  /// Shows each attention's call, on the ranks that hold its layer, while its tensors last.
  using Watcher = decltype(LayerContext::on_attention);
  void watch_attention(Batch batch, const Watcher& watcher);

 private:
  using LastStep = std::function<void(const Head&, Tensor, LayerContext&)>;

  void forward(Batch& batch, KvCache* cache, const LastStep& last_step = {}, const Watcher& watcher = {});
  void run_chunks(LayerContext& context, const LastStep& last_step, bool real) const;
  void transfer(Transfer::Direction direction, States states) const;

  template <class T>
  std::vector<std::vector<T>> from_last_stage(std::span<const T> on_device) const;

  ModelView model_;
  Communicator members_;
  ArenaSizes room_{-1, -1};
  Arena kept_;
  Arena scratch_;
};

}  // namespace heddle
