/// How the CPU's attention kernels lay out T5's bias. The scores on a diagonal share one, and a key's
/// consecutive queries lie on consecutive diagonals.
#pragma once

#include "model/kernels/cpu/attention_partition.hpp"
#include "model/kernels/kernels.hpp"

namespace heddle {

/// `query` counts from the first of a part, and `key` from the first of its span.
constexpr int64_t diagonal_of(const Span& span, int64_t query, int64_t key) {
  return query + span.keys - 1 - key;
}

/// Calls `body` with each of the part's diagonals, and the place of its bias in the table, if there is one.
template <class Body>
void for_biases(const Attention& op, const AttentionPart& part, Body body) {
  if (!op.bias.table) return;
  const auto last = static_cast<int>(part.span.queries - 1 - part.queries.begin);
  for (int diagonal = 0; diagonal < part.queries.size() + part.span.keys - 1; ++diagonal)
    body(diagonal, op.bias.bucket_of(last - diagonal) * op.all_heads + op.heads.begin + part.head);
}

}  // namespace heddle
