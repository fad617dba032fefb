/// What every layer's forward and backward are given: one micro-batch, its memory, and the tensor group.
#pragma once

#include <optional>

#include "model/core/batch.hpp"
#include "model/core/kv_cache.hpp"
#include "model/core/tape.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/tensor/tensor_parallel.hpp"

namespace heddle {

/// What the layers run on.
struct Engine {
  Device& device;
  Kernels& kernels;
  Group& tensor;
  DType type;  ///< of activations and weight matrices
};

/// All that the layers can tell of an engine.
struct EngineShape {
  DeviceTraits traits;
  int tensor_size;
  int tensor_rank;
  DType type;
};

inline EngineShape shape_of(const Engine& engine) {
  return {engine.kernels.traits(), engine.tensor.size(), engine.tensor.rank(), engine.type};
}

/// A place in the model where dropout is applied. Its name keys the masks.
struct DropoutSite {
  DropoutSite(std::string_view name, double drop_rate) : key(Random().at(name).key()), rate(drop_rate) {}

  uint64_t key;
  double rate;
};

using AnyAttention = std::variant<Attention, AdditiveAttention>;

class LayerContext {
 public:
  struct Mode {
    std::optional<Random> dropout_stream;  ///< given in training: dropout is on, and a backward will follow
    KvCache* cache = nullptr;              ///< given in decoding
    Arena* recompute = nullptr;  ///< given for activation checkpointing: holds one block's activations
    Timeline* timeline = nullptr;
    bool overlap = true;  ///< the tensor group's messages with computation
  };

  /// Clears `kept`, and uploads the batch there.
  LayerContext(const Engine& engine, Arena& kept, Arena& scratch, const Batch& batch, Mode mode);
  LayerContext(const LayerContext&) = delete;
  LayerContext& operator=(const LayerContext&) = delete;

  const Mode& mode() const { return mode_; }
  bool training() const { return mode_.dropout_stream.has_value(); }
  DeviceTraits traits() const { return kernels_.traits(); }

  /// The batch on the host, and its tokens and attention masks on the device.
  const Batch& batch() const { return batch_; }
  std::span<const Token> tokens(Side side) const { return side == Side::source ? source_ : target_; }
  std::span<const Token> own_tokens(Side side) const;
  const AttentionMask& self_mask(Side side) const {
    return side == Side::source ? source_mask_ : target_mask_;
  }
  const AttentionMask& cross_mask() const { return cross_mask_; }
  Dropout dropout(const DropoutSite& site) const;

  /// Runs a kernel: one of the structs of model/kernels/kernels.hpp.
  void run(const KernelCall& call) { kernels_.run(call); }

  /// Dropout in place, for the forward and the backward alike. It costs nothing if there is none.
  void drop(Tensor x, const DropoutSite& site, std::span<const Token> its_tokens, int64_t first_feature = 0) {
    if (training() && site.rate > 0) run(ApplyDropout{x, its_tokens, dropout(site), x, first_feature});
  }

  /// Copies into an fp32 tensor.
  void widen(Tensor from, Tensor to) {
    from.type == DType::fp32 ? memory.copy(from, to) : run(Convert{from, to});
  }

  /// The rest of the backward does not depend on weight gradients, so the zero-bubble schedule defers those
  /// GEMMs: from `defer_weight_gradients` on, they wait for `run_weight_gradients`.
  void add_weight_gradient(const Gemm& gemm);
  void defer_weight_gradients();
  void run_weight_gradients();

  /// Runs a block's backward, whose gradient is `d`. In it a tensor group leaves each `use_later` below until
  /// the next sub-layer's gradient is in transit.
  void overlap_sublayers(Tensor d, const std::function<void()>& backward);

  /// Begins a sub-layer's backward. `use` gets every row of the gathered gradient once, and `use_later` gets
  /// it whole, for a weight gradient.
  void all_gather_gradient(Tensor d_y, const TensorParallel::ForRows& use,
                           const std::function<void(Tensor d_all)>& use_later);

  /// Ends a sub-layer's backward. `add_terms` adds this rank's partial results, whose sum over the tensor
  /// group is added to `d_x`. The weight gradients that it asks for are computed while those are in transit.
  void reduce_scatter_gradient(Accumulator d_x, const std::function<void(Accumulator& d_input)>& add_terms);

  /// Before each block's forward, and around its backward. They call the hooks.
  void await_weights(int64_t block) const;
  void begin_backward(int64_t block);
  void end_backward(int64_t block);

  /// Returns `fresh`, this side's keys and values. In decoding, it adds them to the KV cache and returns
  /// that. `layer` is any name that no other caller has.
  Tensor with_cached(const std::string& layer, Side side, Tensor fresh);

  ActivationMemory memory;
  Tape tape;
  TensorParallel tensor_parallel;

  Tensor positions;              ///< the PositionTable's rows
  Tensor encoder_output;         ///< for all source tokens, while the decoder's blocks run
  Accumulator d_encoder_output;  ///< where they accumulate this rank's part of its gradient

  // Optional hooks. Data parallelism overlaps its communication with the blocks through the first three.
  std::function<void(int64_t block)> before_weights;
  std::function<void(int64_t block)> before_gradients;
  std::function<void(int64_t block)> after_gradients;
  std::function<void(const std::string& name, const AnyAttention&)> on_attention;

 private:
  AttentionMask upload_mask(const std::vector<Span>& spans);
  void with_weight_gradients(const std::function<void(int64_t)>& hook, int64_t block);

  Kernels& kernels_;
  const Batch& batch_;
  Mode mode_;
  std::span<const Token> source_;
  std::span<const Token> target_;
  std::span<const int32_t> cache_rows_;
  AttentionMask source_mask_;
  AttentionMask target_mask_;
  AttentionMask cross_mask_;
  std::optional<std::vector<std::function<void()>>> deferred_;
  std::array<Tensor, 2> gathered_;  ///< in `overlap_sublayers`: for a sub-layer's gradient and the one before
  std::function<void()> left_until_later_;
};

}  // namespace heddle
