/// How the flash attention of long spans is partitioned among threads.
#pragma once

#include <vector>

#include "model/kernels/kernels.hpp"

namespace heddle {

/// Some of a span's queries, for one head.
struct AttentionPart {
  Span span;
  int head;       ///< from the call's first
  Range queries;  ///< from the span's first
};

/// So many of the span's keys are seen by its queries before `end`.
constexpr int64_t keys_seen(const Span& span, int64_t end, bool causal) {
  return causal ? end + span.keys - span.queries : span.keys;
}

/// Each thread's parts, in the order of spans, heads and queries. All threads get about as many unmasked
/// scores, even of a single head. Parts begin at multiples of `grain`.
std::vector<std::vector<AttentionPart>> partition_attention(std::span<const Span> spans, int heads,
                                                            bool causal, int threads, int64_t grain);

}  // namespace heddle
