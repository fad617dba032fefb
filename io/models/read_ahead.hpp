/// Reads many shards at a time. Every file of a checkpoint has a piece of nearly every tensor, so reading one
/// shard after another would open each file for each of them.
#pragma once

#include "parallel/core/tensor_shard.hpp"

namespace heddle {

/// Puts the values of the shards end to end.
using ShardsSource = std::function<void(std::span<const TensorShard>, std::span<float>)>;

/// A source that must be asked for just these shards, in this order. It calls `read` about 32 times at most,
/// and with more values at a time the more `files` they lie in.
ShardSource read_ahead(std::vector<TensorShard> order, int64_t files, ShardsSource read);

}  // namespace heddle
