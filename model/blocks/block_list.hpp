/// The model as one chain of blocks: the embeddings, the encoder's layers, the decoder's layers, the loss.
#pragma once

#include "model/core/batch.hpp"
#include "model/core/config.hpp"

namespace heddle {

int64_t block_count(const ModelConfig& config);

/// The block that is a stack's first layer.
int64_t first_block(const ModelConfig& config, Side side);

/// The layers of one stack that a run of blocks holds.
Range layers_in(Range blocks, const ModelConfig& config, Side side);

/// Such as "embedding", "decoder/2" or "loss".
std::string block_name(const ModelConfig& config, int64_t block);

/// Such as "embedding, encoder 0-3".
std::string describe_blocks(const ModelConfig& config, Range blocks);

/// Each block's multiplications by its weights, for one target token and `source_share` source tokens.
std::vector<double> block_costs(const ModelConfig& config, double source_share);

/// What a forward and a backward of one pair take, however they are computed: nothing that is padded or
/// recomputed counts.
class ModelFlops {
 public:
  explicit ModelFlops(const ModelConfig& config);
  double of_pair(double source_tokens, double target_tokens) const;

 private:
  double per_source_token_;
  double per_target_token_;
  double per_source_weight_;  ///< of attention, from one query to one key
  double per_target_weight_;
  bool causal_;
};

}  // namespace heddle
