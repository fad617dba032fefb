/// From tokens to the first states, with the vocabulary split over the tensor group.
#pragma once

#include "model/layers/norm.hpp"

namespace heddle {

/// [positions, d_model].
std::vector<float> sinusoids(int64_t positions, int64_t d_model);

/// This rank's rows of the one table that serves both embeddings and the output.
const Parameter& declare_embedding_matrix(Parameters& parameters, const ModelConfig& config);

class Embedding {
 public:
  Embedding(Parameters& parameters, const ModelConfig& config, const Parameter& table, Side side);

  /// Must be called before a sentence of more tokens than any earlier call named.
  void cover(int64_t longest, Device& device);

  /// This rank's slice of the tokens, kept.
  Tensor forward(LayerContext& context) const;
  void backward(Tensor d, LayerContext& context) const;

 private:
  Side side_;
  const Parameter& table_;
  float scale_;
  DropoutSite dropout_;
  const Parameter* learned_positions_ = nullptr;
  std::optional<Norm> norm_;  ///< in an encoder that stands alone, as in BERT
  Buffer sinusoid_memory_;
  Tensor sinusoids_;
};

}  // namespace heddle
