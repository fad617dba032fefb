/// ZeRO-1: every replica holds all weights and gradients, and only the optimizer's state is sharded. A step
/// reduce-scatters the gradients, and all-gathers the new weights.
#pragma once

#include <map>

#include "parallel/data/embedding_bucket.hpp"

namespace heddle {

/// It leaves alone the parameters that are `sharded`, whose slices have no tensors.
class Zero1 final : public DataParallel {
 public:
  Zero1(Parameters& parameters, const Replicas& replicas, FirstChunk first_chunk = {});

  std::span<const OwnedSlice> owned() const override { return owned_; }
  void zero_gradients() override;
  void await_weights(int64_t block) override;
  void begin_gradients(int64_t block, bool last) override;
  void end_gradients(int64_t block, bool last) override;
  void finish_reducing() override;
  void expect_tokens(const std::vector<bool>& embedded) override;
  void publish_weights() override;
  void synchronize() override;

 private:
  void add_to_bucket(const Parameter& parameter, Arena& arena);
  void start_reducing(int64_t block);
  void sum_copies();

  const Parameters& parameters_;
  const Replicas& replicas_;
  std::vector<OwnedSlice> owned_;
  Arena bf16_memory_;
  std::map<int64_t, Bucket> buckets_;  ///< by block, without the frozen parameters
  std::optional<EmbeddingBucket> embedding_;
  std::optional<Bucket> frozen_;  ///< until they have been sent
  Tensor tied_gradient_;          ///< own rows of the embedding matrix's, if another stage has a term of it
  std::vector<Tensor> on_all_stages_;  ///< own rows of the gradients that every stage has a term of
};

}  // namespace heddle
