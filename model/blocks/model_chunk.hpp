/// Any run of the model's chain of blocks. One process runs the stage that is all of it.
#pragma once

#include "model/blocks/block_list.hpp"
#include "model/blocks/transformer_layer.hpp"
#include "model/heads/lm_head.hpp"
#include "model/layers/embedding.hpp"

namespace heddle {

/// What crosses every cut of the chain, for this rank's slice of the tokens. Gradients ride back in the same
/// shape.
struct States {
  Tensor source;
  Tensor target;
};

/// In the whole model.
struct ParameterCounts {
  explicit ParameterCounts(const ModelConfig& config);

  int64_t embedding = 0;  ///< with all else that lies in no layer
  int64_t encoder = 0;
  int64_t decoder = 0;

  int64_t in_layers() const { return encoder + decoder; }
  int64_t all() const { return embedding + in_layers(); }
};

inline int64_t parameter_count(const ModelConfig& config) { return ParameterCounts(config).all(); }

/// Every tensor of the whole model.
std::vector<TensorShard> weights_of(const ModelConfig& config);

class ModelChunk {
 public:
  /// Declares the blocks' parameters.
  ModelChunk(Parameters& parameters, const ModelConfig& config, Range blocks);

  bool first() const { return blocks_.begin == 0; }
  bool last() const { return output_.has_value(); }
  const LmHead& output() const { return output_.value(); }

  /// Must be called before a sentence of more tokens than any earlier call named.
  void cover(int64_t longest, Device& device);

  /// Memory for the batch's states or their gradients.
  States empty_states(const Batch& batch, const EngineShape& shape, Arena& arena) const;

  /// Through every block but the output. The first stage takes no states.
  States forward(States states, LayerContext& context) const;

  /// Turns the gradients of what `forward` gave into those of what it took, in place.
  void backward(States gradients, LayerContext& context) const;

 private:
  Range blocks_;
  int64_t d_model_;
  bool has_source_;
  std::optional<Embedding> source_embedding_;
  std::optional<Embedding> target_embedding_;
  std::vector<TransformerLayer> source_layers_;
  std::vector<TransformerLayer> target_layers_;
  std::optional<LmHead> output_;
};

}  // namespace heddle
