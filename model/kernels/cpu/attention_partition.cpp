#include "model/kernels/cpu/attention_partition.hpp"

namespace heddle {

namespace {

template <class Body>
void for_each_grain(std::span<const Span> spans, int heads, int64_t grain, Body body) {
  for (const Span& span : spans) {
    for (int head = 0; head < heads; ++head) {
      for (int64_t first = 0; first < span.queries; first += grain)
        body(AttentionPart{span, head, intersect({first, first + grain}, {0, span.queries})});
    }
  }
}

}  // namespace

std::vector<std::vector<AttentionPart>> partition_attention(std::span<const Span> spans, int heads,
                                                            bool causal, int threads, int64_t grain) {
  const auto scores_of = [&](const AttentionPart& part) {
    return part.queries.size() * keys_seen(part.span, part.queries.end, causal);
  };
  int64_t total = 0;
  for_each_grain(spans, heads, grain, [&](const AttentionPart& part) { total += scores_of(part); });

  // A grain goes to the thread whose share of the scores holds its middle.
  std::vector<std::vector<AttentionPart>> parts(threads);
  int64_t before = 0;
  for_each_grain(spans, heads, grain, [&](const AttentionPart& part) {
    std::vector<AttentionPart>& own = parts[(before + scores_of(part) / 2) * threads / total];
    before += scores_of(part);
    if (own.empty() || part.queries.begin == 0) return own.push_back(part);
    own.back().queries.end = part.queries.end;
  });
  return parts;
}

}  // namespace heddle
