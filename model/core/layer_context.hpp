/// One micro-batch's way through the layers and back: its tokens, its memory, and the ranks that share it.
///
/// Between sub-layers each member of the tensor group holds a slice of the tokens. Inside one, it holds all
/// the tokens and a slice of the features. The calls that go from one to the other are all the talk a layer
/// needs.
#pragma once

#include <any>
#include <array>
#include <optional>

#include "model/core/batch.hpp"
#include "model/core/kv_cache.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/devices/arena.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/groups/group.hpp"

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
  Preferences preferences;
  int tensor_size;
  int tensor_rank;
  DType type;
};

inline EngineShape shape_of(const Engine& engine) {
  return {engine.kernels.preferences(), engine.tensor.size(), engine.tensor.rank(), engine.type};
}

/// A place in the model where dropout is applied. Its name keys the masks.
struct DropoutSite {
  DropoutSite(std::string_view name, double drop_rate) : key(Random().at(name).key()), rate(drop_rate) {}

  uint64_t key;
  double rate;
};

class LayerContext {
 public:
  struct Mode {
    std::optional<Random> noise;  ///< given in training: it turns dropout on, and a backward will follow
    KvCache* cache = nullptr;     ///< given in decoding
    Arena* layer = nullptr;       ///< given to recompute: it holds one layer's activations at a time
    Timeline* timeline = nullptr;
  };

  /// Clears `kept`, and puts the batch there.
  LayerContext(const Engine& engine, Arena& kept, Arena& scratch, const Batch& batch, Mode mode);

  bool training() const { return mode_.noise.has_value(); }
  bool recomputes() const { return mode_.layer != nullptr; }
  const Batch& batch() const { return batch_; }
  const Group& tensor_group() const { return engine_.tensor; }
  Preferences preferences() const { return engine_.kernels.preferences(); }

  std::span<const Token> tokens(Side side) const { return side == Side::source ? source_ : target_; }
  std::span<const Token> own_tokens(Side side) const;
  const AttentionMask& self_mask(Side side) const {
    return side == Side::source ? source_mask_ : target_mask_;
  }
  const AttentionMask& cross_mask() const { return cross_mask_; }
  Dropout dropout(const DropoutSite& site) const;

  template <class Call>
  void run(const Call& call) {
    engine_.kernels.run(call);
  }

  /// A weight's gradient is needed by no layer, so it can be put off: from `defer_weight_gradients` on, until
  /// `run_deferred`.
  void run_weight_gradient(const Gemm& product);
  void defer_weight_gradients() { deferred_.emplace(); }
  void run_deferred();

  /// A stage says when it is about to read a block's weights, and when it has given all their gradients.
  void enter_block(int64_t block) const;
  void leave_block(int64_t block);

  /// Memory that lasts until the backward has ended, by default of the activations' type.
  Tensor keep(int64_t rows, int64_t cols, std::optional<DType> type = {});
  Arena& kept() { return *kept_; }
  /// Memory that lasts until the innermost scope ends.
  Tensor scratch(int64_t rows, int64_t cols, std::optional<DType> type = {});
  /// Memory for the gradient of a product's result, which lasts until that of its weights is computed.
  Tensor gradient(int64_t rows, int64_t cols);
  Arena::Scope scope() { return Arena::Scope(scratch_); }
  Tensor zeroed(Tensor tensor);
  void copy(Tensor from, Tensor to) { engine_.device.copy(from, to); }
  /// A copy in fp32.
  void widen(Tensor from, Tensor to) { from.type == DType::fp32 ? copy(from, to) : run(Convert{from, to}); }

  /// What `work` keeps and saves lasts only until it returns. For a pass that recomputes.
  void briefly(const std::function<void()>& work);

  template <class T>
  std::span<T> keep_array(size_t count) {
    return kept_->array<T>(count);
  }

  template <class T>
  std::span<const T> upload(const std::vector<T>& values) {
    const std::span<T> copy = keep_array<T>(values.size());
    engine_.device.upload(std::as_bytes(std::span(values)), std::as_writable_bytes(copy).data());
    return copy;
  }

  /// A forward saves what its backward needs. Backwards run in reverse, so each restores the latest.
  void save(std::any saved) {
    if (training()) tape_.push_back(std::move(saved));
  }

  template <class Saved>
  Saved restore() {
    auto saved = std::any_cast<Saved>(tape_.back());
    tape_.pop_back();
    return saved;
  }

  /// The keys and values that the layer's pattern refers to: `fresh`, which are of this side's tokens, or
  /// when decoding the cache with them in it.
  Tensor with_cached(const void* layer, Side side, Tensor fresh);

  /// From each rank's tokens to all of them, kept. `own` must be kept too.
  Tensor gather_tokens(Tensor own);
  /// The same, in memory for a gradient.
  Tensor gather_gradient(Tensor own);
  /// Fills `all`, in which this rank has written its own run of rows.
  void gather_rows(Tensor all);
  /// From each rank's term for all tokens to the sum for its own, which overwrites its rows of `all`.
  Tensor sum_and_scatter_tokens(Tensor all);

  /// To add such terms to a gradient: accumulate them onto `spread(own)`, then `collect` that into `own`.
  /// The spread tensor is in scratch memory.
  Tensor spread(Tensor own);
  void collect(Tensor all, Tensor own);

  Tensor memory;    ///< the encoder's output for all tokens, while the decoder's layers run
  Tensor d_memory;  ///< where they accumulate this rank's term of its gradient

  std::function<void(int64_t block)> before_weights;  ///< optional, as are the next two
  std::function<void(int64_t block)> after_gradients;
  std::function<void(const std::string& name, const Attention&)> on_attention;

 private:
  Arena& gradient_arena() { return deferred_ ? *kept_ : scratch_; }
  bool alone() const { return engine_.tensor.size() == 1; }
  Tensor own_rows(Tensor all) const { return all.slice_rows(engine_.tensor.share(all.rows)); }
  AttentionMask mask(const std::vector<Span>& spans);
  Tensor gather(Tensor own, Arena& arena);
  void all_gather(const SplitTensor& tensor);

  Engine engine_;
  Arena* kept_;
  Arena& scratch_;
  const Batch& batch_;
  Mode mode_;
  std::span<const Token> source_;
  std::span<const Token> target_;
  std::span<const int32_t> cache_rows_;
  AttentionMask source_mask_;
  AttentionMask target_mask_;
  AttentionMask cross_mask_;
  std::vector<std::any> tape_;
  std::optional<std::vector<std::function<void()>>> deferred_;
};

}  // namespace heddle
