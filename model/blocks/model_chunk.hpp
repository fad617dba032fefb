/// The model, or the part of it that a pipeline stage holds: a range of the list of blocks.
#pragma once

#include "model/blocks/block_list.hpp"
#include "model/blocks/stack.hpp"
#include "model/heads/head.hpp"
#include "model/layers/embedding.hpp"
#include "model/layers/positions.hpp"

namespace heddle {

/// The hidden states that go from one chunk to the next, for this rank's range of the tokens. Their gradients
/// have the same shape.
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
  int64_t output = 0;  ///< of the matrix that gives a token's logits, which `embedding` counts too

  int64_t in_layers() const { return encoder + decoder; }
  /// N in a scaling law, as Porian et al. (2024) count it: those that every token is multiplied with.
  int64_t with_output() const { return in_layers() + output; }
  int64_t all() const { return embedding + in_layers(); }
};

inline int64_t parameter_count(const ModelConfig& config) { return ParameterCounts(config).all(); }

/// Every tensor of the whole model.
std::vector<TensorShard> weights_of(const ModelConfig& config);

class ModelChunk {
 public:
  /// Declares the blocks' parameters.
  ModelChunk(Parameters& parameters, const ModelConfig& config, Range blocks);

  Range blocks() const { return blocks_; }
  bool first() const { return blocks_.begin == 0; }
  bool last() const { return head_ != nullptr; }
  /// Of the last chunk.
  const Head& head() const { return *head_; }

  /// Must be called before any sentence of `longest` tokens is run.
  void extend_positions(int64_t longest, Device& device) { positions_.extend(longest, device); }

  /// Memory for the batch's states or their gradients.
  States empty_states(const Batch& batch, const EngineShape& shape, Arena& arena) const;

  /// Runs all but the head. The first chunk takes no states.
  States forward(States states, LayerContext& context) const;

  /// Turns the gradients of what `forward` gave into those of what it took, in place.
  void backward(States gradients, LayerContext& context) const;

 private:
  bool cross_attends() const { return has_source_ && !target_stack_.empty(); }

  Range blocks_;
  int64_t d_model_;
  bool has_source_;
  PositionTable positions_;
  std::optional<Embedding> source_embedding_;
  std::optional<Embedding> target_embedding_;
  Stack source_stack_;
  Stack target_stack_;
  std::unique_ptr<Head> head_;
};

}  // namespace heddle
