#include "trainer/optim/distributed_optimizer.hpp"

#include "io/models/model_files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

DistributedOptimizer::DistributedOptimizer(std::unique_ptr<Optimizer> rule, const OptimizerSettings& settings,
                                           const Optimizer::Placement& placement, Kernels& kernels)
    : rule_(std::move(rule)), settings_(settings), device_(placement.device), kernels_(kernels) {
  const Purpose purpose{"the optimizer", "raise --parallel.data, with more ranks"};
  std::vector<ParamChunk> chunks;
  size_t linear = 0;
  std::span<ParamChunk> on_device;
  memory_ = fitted_arena(device_, purpose, [&](Arena& arena) {
    slices_.clear();
    frozen_.clear();
    for (const OwnedSlice& own : placement.owned) {
      const auto in_fp32 = [&] { return arena.tensor(own.value.rows, own.value.cols, DType::fp32); };
      std::vector<Slice>& list = own.parameter->frozen ? frozen_ : slices_;
      Slice& slice = list.emplace_back(Slice{own, own.value.type == DType::fp32 ? own.value : in_fp32()});
      if (own.parameter->frozen) continue;
      for (const std::string& name : rule_->slots(*own.parameter)) {
        if (!is_optimizer_state(name)) throw Error("the slot {} would be read as weights", name);
        slice.slots.push_back(in_fp32());
      }
      if (has_ema()) slice.ema = in_fp32();
    }
    chunks = list_chunks(true);
    linear = chunks.size();
    std::ranges::copy(list_chunks(false), std::back_inserter(chunks));
    on_device = arena.array<ParamChunk>(chunks.size());
  });
  // A host's pages are taken when they are first written, which should not wait for the first update.
  for (const Slice& slice : slices_) {
    for (const Tensor& slot : slice.slots) device_.zero(slot);
  }
  chunks_ = {on_device, on_device.first(linear), on_device.subspan(linear)};
  if (!chunks.empty())
    device_.upload(std::as_bytes(std::span(chunks)), std::as_writable_bytes(on_device).data());
  rule_->prepare(placement);
}

std::vector<ParamChunk> DistributedOptimizer::list_chunks(bool linear) const {
  std::vector<ParamChunk> chunks;
  for (const Slice& slice : slices_) {
    if (slice.parameter->linear != linear) continue;
    const Scaling& scaling = slice.parameter->scaling;
    for (int64_t at = 0; at < slice.master.size(); at += ParamChunk::longest) {
      chunks.push_back(
          {.master = slice.master.row<float>(0) + at,
           .gradient = slice.gradient.row<float>(0) + at,
           .rounded = slice.value.type == DType::bf16 ? slice.value.row<BFloat16>(0) + at : nullptr,
           .ema = has_ema() ? slice.ema.row<float>(0) + at : nullptr,
           .size = static_cast<int32_t>(std::min(ParamChunk::longest, slice.master.size() - at)),
           .counted = slice.counted,
           .decays = slice.parameter->shards.front().shape.size() == 2,
           .step_factor = static_cast<float>(linear && settings_.kind == OptimizerKind::muon ? scaling.muon
                                                                                             : scaling.adam),
           .epsilon_factor = static_cast<float>(scaling.epsilon)});
      for (size_t i = 0; i < slice.slots.size(); ++i)
        chunks.back().slots.at(i) = slice.slots[i].row<float>(0) + at;
    }
  }
  return chunks;
}

std::vector<ShardView> DistributedOptimizer::state_of(const Slice& slice, bool stores_ema) const {
  std::vector<ShardView> views;
  const auto add = [&](const std::string& prefix, Tensor values) {
    std::ranges::move(slice.parameter->views(slice.rows, values, prefix), std::back_inserter(views));
  };
  if (has_ema()) add("", slice.ema);
  add(stores_ema ? "adam/weights/" : "", slice.master);
  const std::vector<std::string> names = rule_->slots(*slice.parameter);
  for (size_t i = 0; i < names.size(); ++i) add(names[i] + '/', slice.slots[i]);
  return views;
}

std::vector<ShardView> DistributedOptimizer::state() const {
  std::vector<ShardView> views;
  for (const Slice& slice : slices_) {
    if (slice.counted) std::ranges::move(state_of(slice, has_ema()), std::back_inserter(views));
  }
  for (const Slice& slice : frozen_) {
    if (slice.counted)
      std::ranges::move(slice.parameter->views(slice.rows, slice.master), std::back_inserter(views));
  }
  return views;
}

std::vector<ShardView> DistributedOptimizer::state_to_load(bool had_ema) const {
  std::vector<ShardView> views;
  for (const Slice& slice : slices_) std::ranges::move(state_of(slice, had_ema), std::back_inserter(views));
  for (const Slice& slice : frozen_)
    std::ranges::move(slice.parameter->views(slice.rows, slice.master), std::back_inserter(views));
  return views;
}

void DistributedOptimizer::load_weights(const ShardSource& source) {
  for (const std::vector<Slice>* list : {&slices_, &frozen_}) {
    for (const Slice& slice : *list) {
      load(device_, slice.parameter->views(slice.rows, slice.master), source);
      round_master(slice);
      if (slice.ema && !slice.rows.empty()) device_.copy(slice.master, slice.ema);
    }
  }
}

void DistributedOptimizer::load_state(const ShardSource& source, bool had_ema) {
  load(device_, state_to_load(had_ema), source);
  for (const std::vector<Slice>* list : {&slices_, &frozen_}) {
    for (const Slice& slice : *list) round_master(slice);
  }
}

void DistributedOptimizer::add_squared_norm(Tensor sum) const {
  if (!chunks_.all.empty()) kernels_.run(SquaredNorm{chunks_.all, sum});
}

void DistributedOptimizer::update(int64_t number, double learning_rate, double gradient_norm) {
  const bool clips = settings_.clip_norm > 0 && gradient_norm > settings_.clip_norm;
  rule_->update(kernels_, chunks_, {number, learning_rate, clips ? settings_.clip_norm / gradient_norm : 1});
}

void DistributedOptimizer::update_ema(int64_t number) {
  // With this bias correction, the weights that the EMA began with have no part in it.
  const double share =
      (1 - settings_.ema_decay) / (1 - std::pow(settings_.ema_decay, static_cast<double>(number)));
  kernels_.run(UpdateEma{chunks_.all, static_cast<float>(share)});
}

void DistributedOptimizer::swap_with_ema() {
  for (const Slice& slice : slices_) {
    if (slice.master.size() == 0) continue;
    device_.copy(slice.master, slice.gradient);
    device_.copy(slice.ema, slice.master);
    device_.copy(slice.gradient, slice.ema);
    round_master(slice);
  }
}

void DistributedOptimizer::round_master(const Slice& slice) const {
  if (slice.value.type == DType::bf16) kernels_.run(Convert{slice.master, slice.value});
}

}  // namespace heddle
