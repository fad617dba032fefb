/// ZeRO-3: a replica holds only its own rows of the layers' matrices and of their gradients. Each micro-batch
/// gathers a layer's weights while the layer before it computes, and reduces its gradients during the next.
/// So all replicas must run the same schedule.
///
/// Layers take two buffers in turn, so a matrix always has the same address, and layers know nothing of this.
/// Embeddings, heads and vectors stay whole, as in ZeRO-1: gathering the first two would take as much memory.
#pragma once

#include <array>

#include "parallel/data/zero1.hpp"

namespace heddle {

class Zero3 final : public DataParallel {
 public:
  static constexpr int buffers = 2;

  /// For the parameters that are `sharded`.
  Zero3(Parameters& parameters, const Replicas& replicas, FirstChunk first_chunk);

  std::span<const OwnedSlice> owned() const override { return owned_; }
  void zero_gradients() override;
  void expect_blocks(std::span<const int64_t> blocks) override;
  void await_weights(int64_t block) override;
  void begin_gradients(int64_t block, bool last) override;
  void end_gradients(int64_t block, bool last) override;
  void finish_reducing() override;
  void expect_tokens(const std::vector<bool>& embedded) override { unsharded_.expect_tokens(embedded); }
  void publish_weights() override;
  void synchronize() override { unsharded_.synchronize(); }
  void begin_inference_pass() override { join_inference_pass(true); }
  void end_inference() override;

 private:
  struct Layer;

  struct Buffer {
    Arena weights;
    Arena gradients;
    Layer* has_weights_of = nullptr;  ///< or will, once they have arrived
    Layer* is_reducing = nullptr;
  };

  struct Matrix {
    Parameter* parameter;
    Tensor own_weights = {};   ///< with the padding that gives each replica as many rows
    Tensor own_gradient = {};  ///< of all the micro-batches so far
    Tensor latest_sum = {};    ///< this replica's rows of one micro-batch's, in the buffer
  };

  struct Layer {
    Buffer* buffer;
    std::vector<Matrix> matrices = {};
    std::optional<Bucket> bucket = {};
  };

  void allocate_own_rows();
  void allocate(Buffer& buffer);
  Layer* layer_at(int64_t block);
  static void start_gathering(Layer& layer);
  void add_latest_sums(Buffer& buffer) const;
  bool join_inference_pass(bool has_work);

  const Replicas& replicas_;
  Zero1 unsharded_;
  std::vector<OwnedSlice> owned_;
  Arena own_memory_;
  std::array<Buffer, buffers> buffers_;
  std::map<int64_t, Layer> layers_;  ///< by block; last but for `coming_`, so that its messages end first
  std::deque<Layer*> coming_;
};

}  // namespace heddle
