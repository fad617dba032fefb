/// The embedding matrix's communication between replicas. A step reads the matrix first and completes its
/// gradient last, so no computation would hide either. But those two uses touch only the rows of the batch's
/// tokens. Where those are few, they are exchanged apart, and the whole matrix overlaps with the layers.
#pragma once

#include "parallel/data/bucket.hpp"

namespace heddle {

/// The chunk of the model that begins with the embeddings.
struct FirstChunk {
  int64_t last_block = 0;
  bool defers_weight_gradients = false;  ///< until after the embeddings' backward
};

/// The calls are those of DataParallel, with those on gradients only for the last micro-batch.
class EmbeddingBucket {
 public:
  EmbeddingBucket(const Parameter& matrix, const Replicas& replicas, FirstChunk chunk);

  /// The most rows that are exchanged apart. They go as an all-reduce, which sends each twice.
  static int64_t most_rows(const Parameter& matrix) { return matrix.value.rows / 3; }

  void expect_tokens(const std::vector<bool>& embedded);
  void publish_weights();
  void await_weights(int64_t block);
  void begin_gradients(int64_t block);
  void end_gradients(int64_t block);
  void await_gradients();
  void synchronize() { await_weights(chunk_.last_block); }

  /// Where this replica's rows of the gradient's sum then lie, until `widen_sums`.
  Tensor own_sum() const { return own_sum_; }
  void widen_sums() const;

 private:
  /// On a pipeline the sums keep their order, so that the schedule changes no bit.
  bool splits_gradient() const { return !rows_.empty() && replicas_.mesh.layout.pipeline == 1; }
  Tensor packed(DType type) const { return {packed_, type, std::ssize(rows_), matrix_.value.cols}; }
  std::span<const int32_t> rows_at(Range places) const { return rows_.subspan(places.begin, places.size()); }
  void start_summing_rows(DType type);
  void await_rows();

  const Parameter& matrix_;
  const Replicas& replicas_;
  FirstChunk chunk_;
  Arena memory_;
  std::optional<Bucket> whole_;
  Tensor own_sum_;
  std::byte* packed_ = nullptr;
  std::span<int32_t> room_for_rows_;
  std::span<const int32_t> rows_;  ///< that the step embeds, ascending, on the device; none if they are many
  Range own_;                      ///< the places among them of those that this replica owns
  Pending summing_rows_;
  bool rows_are_on_their_way_ = false;
  bool whole_is_due_ = false;  ///< to be gathered, once the embeddings have read their rows
};

}  // namespace heddle
