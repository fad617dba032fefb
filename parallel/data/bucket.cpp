#include "parallel/data/bucket.hpp"

#include <utility>

namespace heddle {

SplitTensor Replicas::split(Tensor tensor) const {
  tensor.rows = round_up(tensor.rows, group().size());
  return {tensor, tensor.slice_rows(group().share(tensor.rows))};
}

Phase Replicas::phase(const char* name, int64_t block) const {
  return {group().size() > 1 ? &timeline : nullptr, {name, Activity::data, block}};
}

/// Vectors, and what a tensor group sums, are too small to matter.
bool reduces_in_bf16(const Parameter& parameter, Layout layout, CommunicationSettings settings) {
  return settings.gradients == DType::bf16 && !parameter.frozen && parameter.value.cols > 1 &&
         !parameter.on_all_tensor_ranks() && (layout.data > 1 || on_two_stages(parameter, layout));
}

Tensor Bucket::add_gradient(const Parameter& parameter, Arena& arena) {
  SplitTensor& gradient = gradients_.emplace_back(replicas_.split(parameter.gradient));
  if (reduces_in_bf16(parameter, replicas_.mesh.layout, replicas_.settings)) {
    const Tensor copy = arena.tensor(gradient.whole.rows, gradient.whole.cols, DType::bf16);
    gradient = in_bf16_.emplace_back(gradient, replicas_.split(copy)).second;
  }
  return gradient.own;
}

void Bucket::start_gathering() {
  if (replicas_.group().size() == 1 || weights_.empty()) return;
  const Phase phase = replicas_.phase("send weights", block_);
  gathering_ = replicas_.group().all_gather(weights_);
}

void Bucket::await_weights() {
  if (!gathering_) return;
  const Phase phase = replicas_.phase("gather weights", block_);
  std::exchange(gathering_, {}).wait();
}

void Bucket::start_reducing() {
  if (gradients_.empty()) return;
  for (const auto& [gradient, copy] : in_bf16_) replicas_.copies.convert(gradient.whole, copy.whole);
  const Phase phase = replicas_.phase("send gradients", block_);
  reducing_ = replicas_.group().reduce_scatter(gradients_);
}

void Bucket::await_gradients() {
  if (!reducing_) return;
  const Phase phase = replicas_.phase("sum gradients", block_);
  std::exchange(reducing_, {}).wait();
}

void Bucket::widen_sums() const {
  for (const auto& [gradient, copy] : in_bf16_) replicas_.copies.convert(copy.own, gradient.own);
}

}  // namespace heddle
