/// Token embeddings and positional encodings, with the vocabulary split over the tensor group.
#pragma once

#include "model/layers/norm.hpp"

namespace heddle {

/// [positions, d_model].
std::vector<float> sinusoids(int64_t positions, int64_t d_model);

/// This rank's rows of the embedding matrix, which the source, the target and the head share.
const Parameter& declare_embedding_matrix(Parameters& parameters, const ModelConfig& config);

class Embedding {
 public:
  Embedding(Parameters& parameters, const ModelConfig& config, const Parameter& matrix, Side side);

  /// Computes the sinusoids for sentences of up to `longest` tokens, unless it has them already.
  void extend_positions(int64_t longest, Device& device);

  /// Returns this rank's range of the tokens, in kept memory.
  Tensor forward(LayerContext& context) const;
  void backward(Tensor d, LayerContext& context) const;

 private:
  Side side_;
  const Parameter& matrix_;
  float scale_;
  DropoutSite dropout_;
  const Parameter* learned_positions_ = nullptr;
  std::optional<Norm> norm_;
  Buffer sinusoid_buffer_;
  Tensor sinusoids_;
};

}  // namespace heddle
