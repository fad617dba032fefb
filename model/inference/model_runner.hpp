/// Runs forward passes on the ranks that hold one replica of a model, on any tensor- and pipeline-parallel
/// layout. They all pass the same batch, and all get the same result on the host.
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

/// The likeliest tokens of the whole vocabulary, for each of the head's rows, padding included.
struct TopTokens {
  std::vector<Candidate> best;  ///< [rows, count], the best first
  std::vector<LogitSummary> summaries;
  std::vector<float> log_sums;  ///< as in Softmax
};

/// For each of the head's rows, padding included.
struct Softmax {
  std::vector<float> probabilities;  ///< [rows, vocabulary]
  std::vector<float> log_sums;       ///< ln Σ exp(logit), which added to ln P gives the logit

  std::span<const float> row(int64_t index) const {
    const size_t width = probabilities.size() / log_sums.size();
    return std::span(probabilities).subspan(index * width, width);
  }
};

/// As the Sample kernel takes them, but on the host.
struct SampleRequest {
  std::vector<uint8_t> kinds;
  std::vector<Draw> draws;
  Sampling sampling = {};
};

/// The result is in kept memory.
std::span<const Sampled> sample_from(Tensor probabilities, const SampleRequest& request,
                                     LayerContext& context);

/// What the last stage does with the final hidden states. Its results last until the next forward pass.
using HeadCall = std::function<void(const Head&, Tensor states, LayerContext&)>;

/// Runs the chunks without computing, so that `dry_run` learns the memory that a padded batch takes.
void dry_run_forward(DryRun& dry_run, std::span<const ModelChunk> chunks, const EngineShape& shape,
                     const Batch& batch, KvCache* cache, const HeadCall& call);

/// A call that has no KV cache takes whole sequences, and sizes the memory for its batch. Calls that have one
/// are the steps of an InferenceSession, which has reserved the memory for all of them.
class ModelRunner {
 public:
  /// All ranks of the job make theirs together.
  explicit ModelRunner(const ModelView& model);

  const ModelView& model() const { return model_; }
  const Communicator& replica() const { return replica_; }

  /// Makes room for activations of these sizes, in sequences of so many positions. It never shrinks, and what
  /// it allocates has a quarter to spare, so that most later batches fit.
  void reserve(ArenaSizes sizes, int64_t positions);
  static int64_t with_spare(int64_t bytes) { return bytes + bytes / 4; }

  /// Only writes the batch's keys and values to the cache.
  void fill_cache(Batch batch, KvCache& cache) { forward(batch, &cache); }

  /// `count` is at most the size of the vocabulary.
  TopTokens top_tokens(Batch batch, int64_t count, KvCache* cache = nullptr);

  Softmax softmax(Batch batch, KvCache& cache);

  /// Samples on the device, which must hold the whole vocabulary.
  std::vector<Sampled> sample(Batch batch, const SampleRequest& request, KvCache& cache);

  /// A classifier's likeliest classes, for each target row that has a label.
  TopTokens top_classes(Batch batch, int64_t count);

  /// The last layer's output for each target row, padding included: [rows, d_model].
  std::vector<float> hidden_states(Batch batch);

  /// -ln P of each target row's label.
  std::vector<float> token_losses(Batch batch);

  /// Calls the hook after each attention kernel, on the ranks that hold its layer.
  using AttentionHook = decltype(LayerContext::on_attention);
  void run_with_hook(Batch batch, const AttentionHook& hook) { forward(batch, nullptr, {}, hook); }

 private:
  /// For Head::probabilities.
  Batch& with_no_label_to_subtract(Batch& batch) const;
  void reserve_for(const Batch& batch, const HeadCall& call);
  void forward(Batch& batch, KvCache* cache, const HeadCall& call = {}, const AttentionHook& hook = {});
  void transfer(Transfer::Direction direction, States states) const;

  template <class T>
  std::vector<std::vector<T>> from_last_stage(std::span<const T> on_device) const;

  ModelView model_;
  Communicator replica_;
  ArenaSizes reserved_{-1, -1};
  Arena kept_;
  Arena scratch_;
};

}  // namespace heddle
