#include "model/core/layer_context.hpp"

#include <utility>

namespace heddle {

LayerContext::LayerContext(const Engine& engine, Arena& kept, Arena& scratch, const Batch& batch, Mode mode)
    : engine_(engine), kept_(&kept), scratch_(scratch), batch_(batch), mode_(mode) {
  kept_->clear();
  source_ = upload(batch.source);
  target_ = upload(batch.target);
  source_mask_ = mask(batch.source_spans);
  cross_mask_ = mask(batch.cross_spans);
  target_mask_ = mask(batch.target_spans);
  target_mask_.key_rows = upload(batch.key_rows);
  cache_rows_ = upload(batch.cache_rows);
}

AttentionMask LayerContext::mask(const std::vector<Span>& spans) {
  AttentionMask result{upload(spans)};
  for (const Span& span : spans) {
    result.most_queries = std::max(result.most_queries, span.queries);
    result.most_keys = std::max(result.most_keys, span.keys);
  }
  return result;
}

std::span<const Token> LayerContext::own_tokens(Side side) const {
  const Range rows = engine_.tensor.share(std::ssize(tokens(side)));
  return tokens(side).subspan(rows.begin, rows.size());
}

Dropout LayerContext::dropout(const DropoutSite& site) const {
  return mode_.noise ? Dropout::with_rate(site.rate, mode_.noise->at(site.key)) : Dropout{};
}

void LayerContext::run_weight_gradient(const Gemm& product) {
  if (!deferred_) return run(product);
  deferred_->emplace_back([this, product] { run(product); });
}

void LayerContext::run_deferred() {
  for (const auto& work : deferred_.value()) work();
  deferred_.reset();
}

void LayerContext::enter_block(int64_t block) const {
  if (before_weights) before_weights(block);
}

void LayerContext::leave_block(int64_t block) {
  if (!after_gradients) return;
  if (!deferred_) return after_gradients(block);
  deferred_->emplace_back([this, block] { after_gradients(block); });
}

Tensor LayerContext::keep(int64_t rows, int64_t cols, std::optional<DType> type) {
  return kept_->tensor(rows, cols, type.value_or(engine_.type));
}

Tensor LayerContext::scratch(int64_t rows, int64_t cols, std::optional<DType> type) {
  return scratch_.tensor(rows, cols, type.value_or(engine_.type));
}

Tensor LayerContext::gradient(int64_t rows, int64_t cols) {
  return gradient_arena().tensor(rows, cols, engine_.type);
}

Tensor LayerContext::zeroed(Tensor tensor) {
  engine_.device.zero(tensor);
  return tensor;
}

void LayerContext::briefly(const std::function<void()>& work) {
  const Arena::Scope scope(*mode_.layer);
  const size_t saved = tape_.size();
  Arena* const kept = std::exchange(kept_, mode_.layer);
  work();
  kept_ = kept;
  tape_.resize(saved);
}

Tensor LayerContext::with_cached(const void* layer, Side side, Tensor fresh) {
  if (mode_.cache == nullptr) return fresh;
  if (side == Side::target) {
    const Tensor table = mode_.cache->table(layer, fresh, std::ranges::max(batch_.cache_rows) + 1);
    run(ScatterRows{fresh, cache_rows_, table});
    return table;
  }
  const Range real{0, std::ranges::find(batch_.source, no_token, &Token::id) - batch_.source.begin()};
  const Tensor table = mode_.cache->table(layer, fresh, real.size());
  copy(fresh.slice_rows(real), table.slice_rows(real));
  return table;
}

void LayerContext::all_gather(const SplitTensor& tensor) {
  if (alone()) return;
  const Phase phase(mode_.timeline, {"gather tokens", Activity::tensor});
  engine_.tensor.all_gather({&tensor, 1}).wait();
}

Tensor LayerContext::gather(Tensor own, Arena& arena) {
  const Tensor all = alone() ? own : arena.tensor(own.rows * engine_.tensor.size(), own.cols, own.type);
  all_gather({all, own});
  return all;
}

Tensor LayerContext::gather_tokens(Tensor own) { return gather(own, *kept_); }
Tensor LayerContext::gather_gradient(Tensor own) { return gather(own, gradient_arena()); }
void LayerContext::gather_rows(Tensor all) { all_gather({all, own_rows(all)}); }

Tensor LayerContext::sum_and_scatter_tokens(Tensor all) {
  collect(all, own_rows(all));
  return own_rows(all);
}

Tensor LayerContext::spread(Tensor own) {
  if (alone()) return own;
  const Tensor all = zeroed(scratch(own.rows * engine_.tensor.size(), own.cols));
  copy(own, own_rows(all));
  return all;
}

void LayerContext::collect(Tensor all, Tensor own) {
  if (alone()) return;
  const Phase phase(mode_.timeline, {"sum and scatter tokens", Activity::tensor});
  engine_.tensor.reduce_scatter(std::array{SplitTensor{all, own}}).wait();
}

}  // namespace heddle
