/// A batch on the host: its sentences' tokens end to end, with no padding between them.
#pragma once

#include <span>
#include <vector>

#include "model/kernels/tokens.hpp"

namespace heddle {

enum class Side { source, target };

/// GEMMs are quickest on whole tiles of so many rows.
constexpr int64_t tile_rows = 16;

struct Batch {
  std::vector<Token> source;
  std::vector<Token> target;
  std::vector<Span> source_spans;   ///< source to source
  std::vector<Span> target_spans;   ///< target to earlier target
  std::vector<Span> cross_spans;    ///< target to source
  std::vector<int32_t> key_rows;    ///< when decoding, where the keys of target_spans lie in the cache
  std::vector<int32_t> cache_rows;  ///< and where each target token puts its own
  int copies = 1;                   ///< 2 for R-Drop: the second half of the sentences repeats the first

  const std::vector<Token>& tokens(Side side) const { return side == Side::source ? source : target; }

  /// Returns the rows that the sentence takes.
  Range add_source(std::span<const int32_t> ids, int64_t sentence);

  /// The target's ids are the labels. The model reads `input_ids`, which are as many, or if there are none
  /// the target shifted right behind a zero vector.
  void add_pair(std::span<const int32_t> source_ids, std::span<const int32_t> target_ids, int64_t sentence,
                std::span<const int32_t> input_ids = {});

  /// Rounds both sides up to whole tiles that divide among the tensor group. The added rows attend to
  /// nothing, nothing attends to them, and they have no label.
  void pad(int tensor_ranks);

  /// For dry runs: so many tokens on each side, in so many sentences of even lengths.
  static Batch of_size(int64_t source_tokens, int64_t target_tokens, int64_t sentences, int tensor_ranks,
                       double label_fraction = 1);

  /// A batch that needs as much memory as any with up to so many tokens on each side that it has.
  static Batch largest(int64_t tokens, bool has_source, int tensor_ranks) {
    return of_size(has_source ? tokens : 0, tokens, tokens, tensor_ranks);
  }
};

Span span_of(Range queries, Range keys);

}  // namespace heddle
