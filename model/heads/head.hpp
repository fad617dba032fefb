/// What turns the last hidden states into a loss or into predictions. A new kind of output implements this.
#pragma once

#include "model/core/config.hpp"
#include "model/core/layer_context.hpp"
#include "model/heads/prediction.hpp"
#include "parallel/data/parameters.hpp"

namespace heddle {

struct LossOptions {
  float smoothing = 0;
  float weight = 0;  ///< of each label in the gradient: one over the labels of the global batch
  float r_drop = 0;  ///< R-Drop's α, for a batch with two copies
};

/// `states` is [this rank's range of the target tokens, d_model]. Results are in kept memory, and have a row
/// for each token of the whole micro-batch that the head predicts, followed by padding.
class Head {
 public:
  struct Loss {
    Tensor per_token;  ///< fp32, [rows, 2]: with and without label smoothing
    Tensor gradient;   ///< of `states`, in training
  };

  /// Both in fp32.
  struct Probabilities {
    Tensor of_tokens;  ///< [rows, this rank's share of the vocabulary]
    Tensor losses;     ///< as in Loss; with no label's logit to subtract, the second is ln Σ exp(logit)
  };

  virtual ~Head() = default;

  /// The forward and, in training, the backward too, so that the logits need not be kept.
  virtual Loss loss(Tensor states, LossOptions options, LayerContext& context) const = 0;
  /// The `count` likeliest tokens.
  virtual Prediction predict(Tensor states, int64_t count, LayerContext& context) const = 0;
  /// The softmax. Set every label to the vocabulary's size first: this is the cross-entropy's gradient
  /// p - onehot(label), which is then p.
  virtual Probabilities probabilities(Tensor states, LayerContext& context) const = 0;
};

/// Rows of logits start on aligned addresses, however many columns they have.
inline Tensor scratch_logits(int64_t rows, int64_t columns, LayerContext& context) {
  return context.memory.scratch(rows, round_up(columns, largest_logit_tile)).slice_cols({0, columns});
}

/// The one place that chooses a model's head, which gets the `embedding` matrix if it ties its weights to
/// that.
std::unique_ptr<Head> make_head(Parameters& parameters, const ModelConfig& config,
                                const Parameter* embedding);

}  // namespace heddle
