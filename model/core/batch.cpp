#include "model/core/batch.hpp"

#include <cmath>
#include <numeric>

namespace heddle {

namespace {

Range pad_rows(std::vector<Token>& tokens, int tensor_ranks) {
  const Range added{std::ssize(tokens), round_up(std::ssize(tokens), std::lcm(tile_rows, tensor_ranks))};
  tokens.resize(added.end);
  return added;
}

/// Puts rows in spans of their own, so that attention writes zeros for them.
void mask_out(std::vector<Span>& spans, Range queries, Range keys) {
  spans.push_back(span_of(queries, {}));
  spans.push_back(span_of({}, keys));
}

}  // namespace

Span span_of(Range queries, Range keys) {
  return {static_cast<int32_t>(queries.begin), static_cast<int32_t>(queries.size()),
          static_cast<int32_t>(keys.begin), static_cast<int32_t>(keys.size())};
}

Range Batch::add_source(std::span<const int32_t> ids, int64_t sentence) {
  const Range rows = Range{0, std::ssize(ids)}.shifted(std::ssize(source));
  for (int32_t i = 0; i < rows.size(); ++i) {
    source.push_back({ids[i], no_token, static_cast<int32_t>(sentence), i});
  }
  source_spans.push_back(span_of(rows, rows));
  return rows;
}

void Batch::add_pair(std::span<const int32_t> source_ids, std::span<const int32_t> target_ids,
                     int64_t sentence, std::span<const int32_t> input_ids) {
  const Range rows = Range{0, std::ssize(target_ids)}.shifted(std::ssize(target));
  for (int32_t i = 0; i < rows.size(); ++i) {
    const int32_t before = i == 0 ? no_token : target_ids[i - 1];
    target.push_back(
        {input_ids.empty() ? before : input_ids[i], target_ids[i], static_cast<int32_t>(sentence), i});
  }
  target_spans.push_back(span_of(rows, rows));
  cross_spans.push_back(span_of(rows, add_source(source_ids, sentence)));
}

void Batch::pad(int tensor_ranks) {
  const Range source_rows = pad_rows(source, tensor_ranks);
  const Range target_rows = pad_rows(target, tensor_ranks);
  mask_out(source_spans, source_rows, source_rows);
  // The KV cache has no rows of padding.
  mask_out(target_spans, target_rows, cache_rows.empty() ? target_rows : Range{});
  mask_out(cross_spans, target_rows, cache_rows.empty() ? source_rows : Range{});
}

Batch Batch::of_size(int64_t source_tokens, int64_t target_tokens, int64_t sentences, int tensor_ranks,
                     double label_fraction) {
  const std::vector<int32_t> ids(divide_up(std::max(source_tokens, target_tokens), sentences));
  Batch batch;
  for (int64_t i = 0; i < sentences; ++i) {
    batch.add_pair(std::span(ids).first(split(source_tokens, sentences, i).size()),
                   std::span(ids).first(split(target_tokens, sentences, i).size()), i);
  }
  const int64_t labels = std::llround(label_fraction * static_cast<double>(target_tokens));
  for (Token& token : std::span(batch.target).subspan(labels)) token.label = no_token;
  batch.pad(tensor_ranks);
  return batch;
}

}  // namespace heddle
