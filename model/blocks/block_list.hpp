/// The numbering of the model's blocks, which pipelines are cut by: 0 is the embeddings, then comes a `Block`
/// for each layer of the encoder and the decoder, and the last is the head, named "loss".
#pragma once

#include "model/core/batch.hpp"
#include "model/core/config.hpp"

namespace heddle {

int64_t block_count(const ModelConfig& config);

/// The block that is a stack's first layer.
int64_t first_block(const ModelConfig& config, Side side);

/// The layers of one stack that a range of blocks holds.
Range layers_in(Range blocks, const ModelConfig& config, Side side);

/// Such as "embedding", "decoder/2" or "loss".
std::string block_name(const ModelConfig& config, int64_t block);

/// Such as "embedding, encoder 0-3".
std::string describe_blocks(const ModelConfig& config, Range blocks);

}  // namespace heddle
