#include "model/pass.hpp"

#include <utility>

namespace heddle {

Pass::Pass(const Engine& engine, Arena& kept, Arena& scratch, const Batch& batch, Mode mode)
    : engine_(engine), kept_(&kept), scratch_(scratch), batch_(batch), mode_(mode) {
  kept_->clear();
  source_ = upload(batch.source);
  target_ = upload(batch.target);
  source_pattern_ = pattern(batch.source_spans);
  cross_pattern_ = pattern(batch.cross_spans);
  target_pattern_ = pattern(batch.target_spans);
  target_pattern_.key_rows = upload(batch.key_rows);
  cache_rows_ = upload(batch.cache_rows);
}

Pattern Pass::pattern(const std::vector<Span>& spans) {
  Pattern result{upload(spans)};
  for (const Span& span : spans) {
    result.most_queries = std::max(result.most_queries, span.queries);
    result.most_keys = std::max(result.most_keys, span.keys);
  }
  return result;
}

std::span<const Token> Pass::own_tokens(Side side) const {
  const Range rows = engine_.tensor.share(std::ssize(tokens(side)));
  return tokens(side).subspan(rows.begin, rows.size());
}

Dropout Pass::dropout(const DropoutSite& site) const {
  return mode_.noise ? Dropout::with_rate(site.rate, mode_.noise->at(site.key)) : Dropout{};
}

void Pass::run_weight_gradient(const Product& product) {
  if (!deferred_) return run(product);
  deferred_->emplace_back([this, product] { run(product); });
}

void Pass::run_deferred() {
  for (const auto& work : deferred_.value()) work();
  deferred_.reset();
}

void Pass::enter_block(int64_t block) const {
  if (before_weights) before_weights(block);
}

void Pass::leave_block(int64_t block) {
  if (!after_gradients) return;
  if (!deferred_) return after_gradients(block);
  deferred_->emplace_back([this, block] { after_gradients(block); });
}

Tensor Pass::keep(int64_t rows, int64_t cols, std::optional<DType> type) {
  return kept_->tensor(rows, cols, type.value_or(engine_.type));
}

Tensor Pass::scratch(int64_t rows, int64_t cols, std::optional<DType> type) {
  return scratch_.tensor(rows, cols, type.value_or(engine_.type));
}

Tensor Pass::gradient(int64_t rows, int64_t cols) {
  return gradient_arena().tensor(rows, cols, engine_.type);
}

Tensor Pass::zeroed(Tensor tensor) {
  engine_.device.zero(tensor);
  return tensor;
}

void Pass::briefly(const std::function<void()>& work) {
  const Arena::Scope scope(*mode_.layer);
  const size_t saved = tape_.size();
  Arena* const kept = std::exchange(kept_, mode_.layer);
  work();
  kept_ = kept;
  tape_.resize(saved);
}

Tensor Pass::with_cached(const void* layer, Side side, Tensor fresh) {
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

void Pass::all_gather(const SplitTensor& tensor) {
  if (alone()) return;
  const Phase phase(mode_.timeline, {"gather tokens", Activity::tensor});
  engine_.tensor.all_gather({&tensor, 1}).wait();
}

Tensor Pass::gather(Tensor own, Arena& arena) {
  const Tensor all = alone() ? own : arena.tensor(own.rows * engine_.tensor.size(), own.cols, own.type);
  all_gather({all, own});
  return all;
}

Tensor Pass::gather_tokens(Tensor own) { return gather(own, *kept_); }
Tensor Pass::gather_gradient(Tensor own) { return gather(own, gradient_arena()); }
void Pass::gather_rows(Tensor all) { all_gather({all, own_rows(all)}); }

Tensor Pass::sum_and_scatter_tokens(Tensor all) {
  collect(all, own_rows(all));
  return own_rows(all);
}

Tensor Pass::spread(Tensor own) {
  if (alone()) return own;
  const Tensor all = zeroed(scratch(own.rows * engine_.tensor.size(), own.cols));
  copy(own, own_rows(all));
  return all;
}

void Pass::collect(Tensor all, Tensor own) {
  if (alone()) return;
  const Phase phase(mode_.timeline, {"sum and scatter tokens", Activity::tensor});
  engine_.tensor.reduce_scatter(std::array{SplitTensor{all, own}}).wait();
}

}  // namespace heddle
