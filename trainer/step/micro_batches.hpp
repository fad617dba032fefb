/// Splits a step's pairs among the replicas, and into micro-batches. Every rank works out its own.
#pragma once

#include <limits>

#include "io/data/corpus.hpp"
#include "model/core/batch.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// Each replica's range of the pairs. All have about as many tokens, and some may be empty.
std::vector<Range> shares_of_replicas(std::span<const Pair> pairs, int replicas);

/// The fewest ranges that hold at most `tokens` on each side, or else a single pair, as even as they can be.
/// As far as the pairs allow, their number is then raised to a multiple.
std::vector<Range> cut_by_tokens(std::span<const Pair> pairs, int64_t tokens, int64_t multiple = 1);

/// A replica's micro-batches. Sentences keep their numbers in `pairs`, which key their dropout masks.
/// The numbers of their second copies follow those. Every replica has a micro-batch, and under ZeRO-3 all
/// have as many, so the last ones may be empty.
std::vector<Batch> micro_batches(std::span<const Pair> pairs, const RunSettings& settings, int replica,
                                 int copies = 1, int64_t most_tokens = std::numeric_limits<int64_t>::max());

/// The expected sizes of micro-batches, by which memory is reserved and time is forecast. They count
/// every copy.
struct MicroBatchSizes {
  MicroBatchSizes(const RunSettings& settings, const Workload& workload);

  /// So many micro-batches, each with these sentences and tokens.
  struct Cut {
    int64_t count;
    int64_t sentences;
    int64_t source_tokens;
    int64_t target_tokens;
    double label_fraction;

    Batch batch(int tensor_ranks) const {
      return Batch::of_size(source_tokens, target_tokens, sentences, tensor_ranks, label_fraction);
    }
  };

  int64_t most_tokens;     ///< on either side of any
  int64_t fullest_tokens;  ///< the most that one with several pairs is likely to have
  Cut usual;
  Cut coarse;          ///< of a step that is a little short, and may so have fewer and larger ones
  int64_t high_count;  ///< that memory is reserved for
};

}  // namespace heddle
