#include "parallel/data/embedding_bucket.hpp"

#include <utility>

namespace heddle {

EmbeddingBucket::EmbeddingBucket(const Parameter& matrix, const Replicas& replicas, FirstChunk chunk)
    : matrix_(matrix), replicas_(replicas), chunk_(chunk) {
  memory_ = fitted_arena(replicas.device, {"the embeddings in transit", split_the_model}, [&](Arena& arena) {
    whole_.emplace(replicas, 0).add_weights(replicas.split(matrix.value));
    own_sum_ = whole_->add_gradient(matrix, arena);
    packed_ = arena.tensor(most_rows(matrix), matrix.value.cols, DType::fp32).data;
    room_for_rows_ = arena.array<int32_t>(most_rows(matrix));
  });
}

void EmbeddingBucket::expect_tokens(const std::vector<bool>& embedded) {
  const Range ids = matrix_.shards.front().rows;
  std::vector<int32_t> rows;
  for (int32_t row = 0; row < ids.size() && !embedded.empty(); ++row) {
    if (embedded[ids.begin + row]) rows.push_back(row);
  }
  if (rows.size() > room_for_rows_.size()) rows.clear();
  const Range own = own_rows(matrix_, replicas_.group().size(), replicas_.group().rank());
  const auto place_of = [&](int64_t row) { return std::ranges::lower_bound(rows, row) - rows.begin(); };
  own_ = {place_of(own.begin), place_of(own.end)};
  rows_ = room_for_rows_.first(rows.size());
  if (!rows.empty())
    replicas_.device.upload(std::as_bytes(std::span(rows)), std::as_writable_bytes(room_for_rows_).data());
}

/// Each row has one owner, and the others add zeros to it.
void EmbeddingBucket::publish_weights() {
  if (rows_.empty() || !replicas_.settings.overlap) return whole_.value().start_gathering();
  const Tensor rows = packed(matrix_.type);
  replicas_.device.zero(rows);
  if (!own_.empty()) replicas_.copies.gather_rows(matrix_.value, rows_at(own_), rows.slice_rows(own_));
  start_summing_rows(matrix_.type);
  rows_are_on_their_way_ = whole_is_due_ = true;
}

void EmbeddingBucket::await_weights(int64_t block) {
  if (std::exchange(rows_are_on_their_way_, false)) {
    await_rows();
    for (const Range places : {Range{0, own_.begin}, Range{own_.end, std::ssize(rows_)}}) {
      if (places.empty()) continue;
      replicas_.copies.scatter_rows(packed(matrix_.type).slice_rows(places), rows_at(places), matrix_.value);
    }
  }
  if (block > 0 && std::exchange(whole_is_due_, false)) whole_.value().start_gathering();
  // The embeddings need it unless their rows came apart, and the head may.
  if (block == 0 || block >= chunk_.last_block) whole_.value().await_weights();
}

/// The owner of a row then has its sum so far, and the others have zeros, to which the embeddings add.
void EmbeddingBucket::begin_gradients(int64_t block) {
  if (block > 0 || !splits_gradient()) return;
  if (!replicas_.settings.overlap) whole_.value().start_reducing();
  whole_.value().await_gradients();
  whole_.value().widen_sums();
  const Range own = own_rows(matrix_, replicas_.group().size(), replicas_.group().rank());
  for (const Range rows : {Range{0, own.begin}, Range{own.end, matrix_.value.rows}})
    replicas_.device.zero(matrix_.gradient.slice_rows(intersect(rows, {0, matrix_.value.rows})));
}

void EmbeddingBucket::end_gradients(int64_t block) {
  // After the last block, only the embeddings' term is missing. It goes apart, or has come already.
  const bool goes_early = replicas_.settings.overlap && (splits_gradient() || chunk_.defers_weight_gradients);
  if (block == 0 && splits_gradient()) {
    replicas_.copies.gather_rows(matrix_.gradient, rows_, packed(DType::fp32));
    start_summing_rows(DType::fp32);
  } else if (goes_early ? block == chunk_.last_block : block == 0) {
    whole_.value().start_reducing();
  }
}

void EmbeddingBucket::await_gradients() {
  if (!splits_gradient()) return whole_.value().await_gradients();
  await_rows();
  if (!own_.empty())
    replicas_.copies.scatter_rows(packed(DType::fp32).slice_rows(own_), rows_at(own_), matrix_.gradient);
}

void EmbeddingBucket::widen_sums() const {
  if (!splits_gradient()) whole_.value().widen_sums();
}

void EmbeddingBucket::start_summing_rows(DType type) {
  const Phase phase = replicas_.phase("send the batch's embeddings", 0);
  summing_rows_ = replicas_.group().all_reduce(packed(type));
}

void EmbeddingBucket::await_rows() {
  const Phase phase = replicas_.phase("sum the batch's embeddings", 0);
  std::exchange(summing_rows_, {}).wait();
}

}  // namespace heddle
