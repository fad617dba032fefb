/// How a step's pairs are dealt to the replicas, and cut into micro-batches. Every rank works out its own.
#pragma once

#include "io/data/corpus.hpp"
#include "model/batch.hpp"
#include "parallel/groups/layout.hpp"

namespace heddle {

/// One replica's run of the pairs. All runs have about as many tokens, and some may be empty.
Range share_of_replica(std::span<const Pair> pairs, int replicas, int replica);

/// The fewest runs that hold at most `tokens` on each side, or else a single pair, as even as they can be.
std::vector<Range> cut_by_tokens(std::span<const Pair> pairs, int64_t tokens);

/// A replica's micro-batches. Sentences keep their numbers in `pairs`, which key their dropout masks.
std::vector<Batch> micro_batches(std::span<const Pair> pairs, Layout layout, int replica, int64_t tokens);

}  // namespace heddle
