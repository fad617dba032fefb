#include "parallel/data/zero1.hpp"

#include <utility>

namespace heddle {

namespace {

SplitTensor split_over(const Group& replicas, Tensor tensor) {
  tensor.rows = round_up(tensor.rows, replicas.size());
  return {tensor, tensor.slice_rows(replicas.share(tensor.rows))};
}

bool on_two_stages(const Parameter& parameter, Layout layout) {
  return parameter.replication == Replication::tied_embeddings && layout.pipeline > 1;
}

bool holds_first_copy(const Parameter& parameter, const DeviceMesh& mesh) {
  switch (parameter.replication) {
    case Replication::tensor_parallel: return mesh.tensor->rank() == 0;
    case Replication::tied_embeddings: return mesh.tied_embeddings->rank() == 0;
    case Replication::model_parallel: return mesh.tensor->rank() == 0 && mesh.pipeline->rank() == 0;
    default: return true;
  }
}

}  // namespace

Range own_rows(const Parameter& parameter, int replicas, int replica) {
  const int64_t rows = parameter.value.rows;
  return intersect(split(round_up(rows, replicas), replicas, replica), {0, rows});
}

/// Vectors, and what a tensor group sums, are too small to matter.
bool reduces_in_bf16(const Parameter& parameter, Layout layout, CommunicationSettings settings) {
  return settings.gradients == DType::bf16 && !parameter.frozen && parameter.value.cols > 1 &&
         !parameter.on_all_tensor_ranks() && (layout.data > 1 || on_two_stages(parameter, layout));
}

Zero1::Zero1(Parameters& parameters, const DeviceMesh& mesh, CommunicationSettings settings, Device& device,
             Converter convert, Timeline& timeline)
    : parameters_(parameters),
      mesh_(mesh),
      settings_(settings),
      device_(device),
      convert_(std::move(convert)),
      timeline_(timeline) {
  parameters.allocate_values(device, mesh.data->size());
  parameters.allocate_gradients(device, mesh.data->size());
  for (const Parameter& parameter : parameters.all()) {
    const Range rows = own_rows(parameter, mesh.data->size(), mesh.data->rank());
    owned_.push_back({&parameter, rows, parameter.value.slice_rows(rows), parameter.gradient.slice_rows(rows),
                      holds_first_copy(parameter, mesh)});
  }
  const Purpose purpose{"the gradients in bf16", "set --parallel.gradients fp32"};
  bf16_memory_ = fitted_arena(device, purpose, [&](Arena& arena) {
    blocks_.clear();
    for (const Parameter& parameter : parameters.all()) {
      if (!parameter.frozen) add_to_block(parameter, arena);
    }
  });
}

void Zero1::add_to_block(const Parameter& parameter, Arena& arena) {
  Block& block = blocks_[parameter.block];
  block.values.push_back(split_over(*mesh_.data, parameter.value));
  SplitTensor& gradient = block.gradients.emplace_back(split_over(*mesh_.data, parameter.gradient));
  if (reduces_in_bf16(parameter, mesh_.layout, settings_)) {
    const Tensor copy = arena.tensor(gradient.whole.rows, gradient.whole.cols, DType::bf16);
    gradient = block.in_bf16.emplace_back(gradient, split_over(*mesh_.data, copy)).second;
  }
  if (on_two_stages(parameter, mesh_.layout)) tied_gradient_ = gradient.own;
  if (parameter.replication == Replication::model_parallel && mesh_.layout.pipeline > 1)
    block.on_all_stages.push_back(gradient.own);
}

void Zero1::zero_gradients() {
  if (!settings_.overlap) synchronize();
  if (!blocks_.empty()) device_.zero(parameters_.gradients());
}

void Zero1::await_weights(int64_t block) {
  const auto found = blocks_.find(block);
  if (found == blocks_.end() || !found->second.gathering) return;
  const Phase phase(&timeline_, {"gather weights", Activity::data, block});
  std::exchange(found->second.gathering, std::nullopt)->wait();
}

void Zero1::start_reducing(int64_t block) {
  const auto found = blocks_.find(block);
  if (settings_.overlap && found != blocks_.end()) reduce_scatter(block, found->second);
}

void Zero1::reduce_scatter(int64_t number, Block& block) {
  for (const auto& [gradient, copy] : block.in_bf16) convert_(gradient.whole, copy.whole);
  const Phase phase = phase_on(*mesh_.data, {"send gradients", Activity::data, number});
  block.reducing = mesh_.data->reduce_scatter(block.gradients);
}

/// The copies of a replicated parameter get the same sums, and so stay identical.
void Zero1::finish_reducing() {
  // A replica with no micro-batch has awaited no weights, and started no reduction.
  synchronize();
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (!block->second.reducing) reduce_scatter(block->first, block->second);
  }
  {
    const Phase phase = phase_on(*mesh_.data, {"sum gradients", Activity::data});
    for (auto& [number, block] : blocks_) std::exchange(block.reducing, std::nullopt).value().wait();
  }
  if (parameters_.replicated_gradients().size() > 0) {
    const Phase phase = phase_on(*mesh_.tensor, {"sum replicated gradients", Activity::tensor});
    mesh_.tensor->all_reduce(parameters_.replicated_gradients()).wait();
  }
  if (tied_gradient_) {
    const Phase phase(&timeline_, {"sum the embedding's gradient", Activity::pipeline});
    mesh_.tied_embeddings->all_reduce(tied_gradient_).wait();
  }
  for (const auto& [number, block] : blocks_) {
    for (const Tensor& gradient : block.on_all_stages) {
      const Phase phase(&timeline_, {"sum shared gradients", Activity::pipeline});
      mesh_.pipeline->all_reduce(gradient).wait();
    }
    for (const auto& [gradient, copy] : block.in_bf16) convert_(copy.own, gradient.own);
  }
}

void Zero1::publish_weights() {
  if (mesh_.data->size() == 1) return;
  const Phase phase(&timeline_, {"send weights", Activity::data});
  for (auto& [number, block] : blocks_) block.gathering = mesh_.data->all_gather(block.values);
}

void Zero1::synchronize() {
  for (const auto& [number, block] : blocks_) await_weights(number);
}

Phase Zero1::phase_on(const Group& group, Timeline::Label label) const {
  return {group.size() > 1 ? &timeline_ : nullptr, label};
}

}  // namespace heddle
