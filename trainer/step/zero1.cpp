#include "trainer/step/zero1.hpp"

#include <utility>

namespace heddle {

namespace {

SplitTensor among(const Group& replicas, Tensor tensor) {
  tensor.rows = round_up(tensor.rows, replicas.size());
  return {tensor, tensor.slice_rows(replicas.share(tensor.rows))};
}

bool on_two_stages(const Parameter& parameter, const Layout& layout) {
  return parameter.copies == Replication::pipeline_ends && layout.pipeline > 1;
}

}  // namespace

Range own_rows(const Parameter& parameter, int replicas, int replica) {
  const int64_t rows = parameter.value.rows;
  return intersect(split(round_up(rows, replicas), replicas, replica), {0, rows});
}

/// Vectors, and what a tensor group sums, are too small to matter.
bool travels_narrow(const Parameter& parameter, const RunSettings& settings) {
  return settings.traffic.gradients == DType::bf16 && parameter.value.cols > 1 &&
         parameter.copies != Replication::tensor_group &&
         (settings.layout.data > 1 || on_two_stages(parameter, settings.layout));
}

Zero1::Zero1(const Engine& engine, const DeviceMesh& mesh, const Parameters& parameters,
             const RunSettings& settings, Timeline& timeline)
    : engine_(engine), mesh_(mesh), parameters_(parameters), settings_(settings), timeline_(timeline) {
  memory_ = fitted_arena(engine.device, {"the gradients in bf16", "set --parallel.gradients fp32"},
                         [&](Arena& arena) {
                           blocks_.clear();
                           for (const Parameter& parameter : parameters.all()) add(parameter, arena);
                         });
}

void Zero1::add(const Parameter& parameter, Arena& arena) {
  Block& block = blocks_[parameter.block];
  block.values.push_back(among(*mesh_.data, parameter.value));
  SplitTensor& gradient = block.gradients.emplace_back(among(*mesh_.data, parameter.gradient));
  if (travels_narrow(parameter, settings_)) {
    const Tensor narrow = arena.tensor(gradient.whole.rows, gradient.whole.cols, DType::bf16);
    gradient = block.narrowed.emplace_back(Narrowed{gradient, among(*mesh_.data, narrow)}).narrow;
  }
  if (on_two_stages(parameter, settings_.layout)) table_ = gradient.own;
}

void Zero1::start_summing(int64_t block) {
  const auto found = blocks_.find(block);
  if (settings_.traffic.overlap && found != blocks_.end()) send_gradients(block, found->second);
}

void Zero1::send_gradients(int64_t number, Block& block) {
  for (const auto& [wide, narrow] : block.narrowed) engine_.kernels.run(Convert{wide.whole, narrow.whole});
  const Phase phase(mesh_.data->size() > 1 ? &timeline_ : nullptr,
                    {"send gradients", Activity::data, number});
  block.summing = mesh_.data->reduce_scatter(block.gradients);
}

/// Copies get the same sums, and so stay identical.
void Zero1::finish_summing() {
  // A replica with no micro-batch has asked for no weights, and named no block.
  await_weights();
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (!block->second.summing) send_gradients(block->first, block->second);
  }
  const auto along = [&](const Group& group, Timeline::Label label) {
    return Phase(group.size() > 1 ? &timeline_ : nullptr, label);
  };
  {
    const Phase phase = along(*mesh_.data, {"sum gradients", Activity::data});
    for (auto& [number, block] : blocks_) std::exchange(block.summing, std::nullopt).value().wait();
  }
  {
    const Phase phase = along(*mesh_.tensor, {"sum copied gradients", Activity::tensor});
    mesh_.tensor->all_reduce(parameters_.copied_gradients()).wait();
  }
  if (table_) {
    const Phase phase(&timeline_, {"sum the embedding's gradient", Activity::pipeline});
    mesh_.ends->all_reduce(table_).wait();
  }
  for (const auto& [number, block] : blocks_) {
    for (const auto& [wide, narrow] : block.narrowed) engine_.kernels.run(Convert{narrow.own, wide.own});
  }
}

void Zero1::start_sharing() {
  if (mesh_.data->size() == 1) return;
  const Phase phase(&timeline_, {"send weights", Activity::data});
  for (auto& [number, block] : blocks_) block.sharing = mesh_.data->all_gather(block.values);
}

void Zero1::await_weights(int64_t block) {
  const auto found = blocks_.find(block);
  if (found == blocks_.end() || !found->second.sharing) return;
  const Phase phase(&timeline_, {"gather weights", Activity::data, block});
  std::exchange(found->second.sharing, std::nullopt)->wait();
}

void Zero1::await_weights() {
  for (const auto& [number, block] : blocks_) await_weights(number);
}

}  // namespace heddle
