#include "model/core/layer_context.hpp"

namespace heddle {

LayerContext::LayerContext(const Engine& engine, Arena& kept, Arena& scratch, const Batch& batch, Mode mode)
    : memory(engine.device, engine.type, kept, scratch),
      tape(mode.dropout_stream.has_value()),
      tensor_parallel(engine.tensor, memory, {mode.dropout_stream.has_value(), mode.overlap, mode.timeline}),
      kernels_(engine.kernels),
      batch_(batch),
      mode_(mode) {
  source_ = memory.upload(batch.source);
  target_ = memory.upload(batch.target);
  source_mask_ = upload_mask(batch.source_spans);
  cross_mask_ = upload_mask(batch.cross_spans);
  target_mask_ = upload_mask(batch.target_spans);
  target_mask_.key_rows = memory.upload(batch.key_rows);
  cache_rows_ = memory.upload(batch.cache_rows);
}

AttentionMask LayerContext::upload_mask(const std::vector<Span>& spans) {
  AttentionMask result{memory.upload(spans)};
  result.measure(spans);
  return result;
}

std::span<const Token> LayerContext::own_tokens(Side side) const {
  const Range rows = tensor_parallel.share(std::ssize(tokens(side)));
  return tokens(side).subspan(rows.begin, rows.size());
}

Dropout LayerContext::dropout(const DropoutSite& site) const {
  return training() ? Dropout::with_rate(site.rate, mode_.dropout_stream->at(site.key)) : Dropout{};
}

void LayerContext::add_weight_gradient(const Gemm& gemm) {
  if (!deferred_) return run(gemm);
  deferred_->emplace_back([this, gemm] { run(gemm); });
}

void LayerContext::defer_weight_gradients() {
  deferred_.emplace();
  memory.keep_gradients();
}

void LayerContext::run_weight_gradients() {
  for (const auto& work : deferred_.value()) work();
  deferred_.reset();
}

void LayerContext::overlap_sublayers(Tensor d, const std::function<void()>& backward) {
  if (tensor_parallel.size() == 1 || deferred_) return backward();
  const Arena::Scope scope = memory.scope();
  for (Tensor& all : gathered_) all = memory.scratch(d.rows * tensor_parallel.size(), d.cols);
  backward();
  if (left_until_later_) std::exchange(left_until_later_, {})();
  gathered_ = {};
}

void LayerContext::all_gather_gradient(Tensor d_y, const TensorParallel::ForRows& use,
                                       const std::function<void(Tensor)>& use_later) {
  if (gathered_[0].cols != d_y.cols) return use_later(tensor_parallel.all_gather_gradient(d_y, use));
  std::swap(gathered_[0], gathered_[1]);
  tensor_parallel.all_gather_into(gathered_[0], d_y, use, left_until_later_);
  left_until_later_ = std::bind_front(use_later, gathered_[0]);
}

void LayerContext::reduce_scatter_gradient(Accumulator d_x,
                                           const std::function<void(Accumulator&)>& add_terms) {
  const bool holds_back = tensor_parallel.size() > 1 && !deferred_;
  Accumulator d_input = tensor_parallel.accumulator(d_x);
  if (holds_back) deferred_.emplace();
  add_terms(d_input);
  tensor_parallel.reduce_scatter(d_input.sum, d_x.sum, [&] {
    if (holds_back) run_weight_gradients();
  });
}

void LayerContext::await_weights(int64_t block) const {
  if (before_weights) before_weights(block);
}

void LayerContext::begin_backward(int64_t block) {
  await_weights(block);
  with_weight_gradients(before_gradients, block);
}

void LayerContext::end_backward(int64_t block) { with_weight_gradients(after_gradients, block); }

/// Calls the hook now or, if those GEMMs are deferred, in its place among them.
void LayerContext::with_weight_gradients(const std::function<void(int64_t)>& hook, int64_t block) {
  if (!hook) return;
  if (!deferred_) return hook(block);
  deferred_->emplace_back(std::bind_front(hook, block));
}

Tensor LayerContext::with_cached(const std::string& layer, Side side, Tensor fresh) {
  if (mode_.cache == nullptr) return fresh;
  const Tensor cached = mode_.cache->of(layer, side, fresh);
  if (side == Side::target) {
    run(ScatterRows{fresh, cache_rows_, cached});
    // A prefill's spans count the rows of its own batch, which need not be the cache's first.
    return target_mask_.key_rows.empty() ? fresh : cached;
  }
  memory.copy(fresh, cached.slice_rows({0, fresh.rows}));
  return cached;
}

}  // namespace heddle
