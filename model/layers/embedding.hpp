/// Token embeddings and positional encodings, with the vocabulary split over the tensor group.
#pragma once

#include "model/layers/norm.hpp"

namespace heddle {

/// This rank's rows of the embedding matrix, which the source, the target and a tied head share.
const Parameter& declare_embedding_matrix(Parameters& parameters, const ModelConfig& config);
/// And of the matrix of a head that is not tied.
const Parameter& declare_output_matrix(Parameters& parameters, const ModelConfig& config);

class Embedding {
 public:
  Embedding(Parameters& parameters, const ModelConfig& config, const Parameter& matrix, Side side);

  /// Returns this rank's range of the tokens, in kept memory.
  Tensor forward(LayerContext& context) const;
  void backward(Tensor d, LayerContext& context) const;

 private:
  /// The batch's, with the start token where it has none.
  std::vector<Token> tokens_read(const LayerContext& context) const;
  /// The rows from the first position's on, of the learned positions or their gradient.
  Tensor past_offset(Tensor rows) const { return rows.slice_rows({position_offset_, rows.rows}); }

  Side side_;
  const Parameter& matrix_;
  float scale_;
  int32_t start_token_;
  Positions positions_;
  int64_t position_offset_;
  DropoutSite dropout_;
  bool drops_after_norm_;
  const Parameter& learned_positions_;
  const Parameter& types_;
  std::optional<Norm> norm_;
};

}  // namespace heddle
