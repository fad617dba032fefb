#include "trainer/step/optimizer.hpp"

#include "trainer/step/zero1.hpp"

namespace heddle {

namespace {

constexpr const char* first_moments = "adam/first/";
constexpr const char* second_moments = "adam/second/";
constexpr const char* latest_weights = "adam/weights/";

bool answers_for(const Parameter& parameter, const DeviceMesh& mesh) {
  switch (parameter.copies) {
    case Replication::tensor_group: return mesh.tensor->rank() == 0;
    case Replication::pipeline_ends: return mesh.ends->rank() == 0;
    default: return true;
  }
}

std::vector<TensorShard> with_prefix(const std::string& prefix, std::vector<TensorShard> shards) {
  for (TensorShard& shard : shards) shard.name.insert(0, prefix);
  return shards;
}

}  // namespace

Optimizer::Optimizer(const Engine& engine, const DeviceMesh& mesh, const Parameters& parameters,
                     AdamSettings settings)
    : engine_(engine), settings_(settings) {
  for (const Parameter& parameter : parameters.all()) {
    const Range rows = own_rows(parameter, mesh.data->size(), mesh.data->rank());
    slices_.push_back({&parameter, rows, answers_for(parameter, mesh)});
  }
  memory_ = fitted_arena(
      engine.device, {"the optimizer", "raise --parallel.data, with more ranks"}, [&](Arena& arena) {
        for (Slice& slice : slices_) {
          const Tensor value = slice.parameter->value.slice_rows(slice.rows);
          slice.master =
              value.type == DType::fp32 ? value : arena.tensor(value.rows, value.cols, DType::fp32);
          slice.first_moment = arena.tensor(value.rows, value.cols, DType::fp32);
          slice.second_moment = arena.tensor(value.rows, value.cols, DType::fp32);
          if (averages()) slice.average = arena.tensor(value.rows, value.cols, DType::fp32);
        }
        runs_ = arena.array<ParamChunk>(weight_runs().size());
      });
  // A host's pages are taken when they are first written, which should not wait for the first update.
  for (const Slice& slice : slices_) {
    for (const Tensor& moment : {slice.first_moment, slice.second_moment}) engine.device.zero(moment);
  }
  const std::vector<ParamChunk> runs = weight_runs();
  engine.device.upload(std::as_bytes(std::span(runs)), std::as_writable_bytes(runs_).data());
}

std::vector<ParamChunk> Optimizer::weight_runs() const {
  std::vector<ParamChunk> runs;
  for (const Slice& slice : slices_) {
    const Parameter& parameter = *slice.parameter;
    for (int64_t at = 0; at < slice.master.size(); at += ParamChunk::longest) {
      runs.push_back({.master = slice.master.row<float>(0) + at,
                      .first_moment = slice.first_moment.row<float>(0) + at,
                      .second_moment = slice.second_moment.row<float>(0) + at,
                      .gradient = parameter.gradient.row<float>(slice.rows.begin) + at,
                      .rounded = parameter.type == DType::bf16
                                     ? parameter.value.row<BFloat16>(slice.rows.begin) + at
                                     : nullptr,
                      .size = static_cast<int32_t>(std::min(ParamChunk::longest, slice.master.size() - at)),
                      .counted = slice.counted,
                      .decays = parameter.shards.front().shape.size() == 2,
                      .average = averages() ? slice.average.row<float>(0) + at : nullptr});
    }
  }
  return runs;
}

void Optimizer::load_master(const Slice& slice, std::span<const TensorShard> shards,
                            const ShardSource& source) const {
  const Parameter& parameter = *slice.parameter;
  if (parameter.type == DType::fp32) {
    load(engine_.device, shards, source, {slice.master});
  } else {
    load(engine_.device, shards, source, {slice.master, parameter.value.slice_rows(slice.rows)});
  }
}

void Optimizer::load_weights(const ShardSource& source) {
  for (const Slice& slice : slices_) {
    load_master(slice, slice.parameter->shards_in(slice.rows), source);
    if (averages() && !slice.rows.empty()) engine_.device.copy(slice.master, slice.average);
  }
}

void Optimizer::load_state(const ShardSource& source, bool averaged) {
  for (const Slice& slice : slices_) {
    const std::vector<TensorShard> shards = slice.parameter->shards_in(slice.rows);
    load_master(slice, with_prefix(averaged ? latest_weights : "", shards), source);
    if (averages()) load(engine_.device, shards, source, {slice.average});
    load(engine_.device, with_prefix(first_moments, shards), source, {slice.first_moment});
    load(engine_.device, with_prefix(second_moments, shards), source, {slice.second_moment});
  }
}

std::vector<StatePiece> Optimizer::state() const {
  std::vector<StatePiece> pieces;
  for (const Slice& slice : slices_) {
    if (!slice.counted) continue;
    const auto give = [&](const std::string& prefix, Tensor tensor) {
      for_pieces(with_prefix(prefix, slice.parameter->shards_in(slice.rows)),
                 [&](const TensorShard& piece, Range rows) {
                   pieces.push_back({piece, tensor.slice_rows(rows)});
                 });
    };
    if (averages()) give("", slice.average);
    give(averages() ? latest_weights : "", slice.master);
    give(first_moments, slice.first_moment);
    give(second_moments, slice.second_moment);
  }
  return pieces;
}

void Optimizer::add_squared_norm(Tensor sum) const { engine_.kernels.run(SquaredNorm{runs_, sum}); }

void Optimizer::update(int64_t update, int64_t averaged, double rate, double gradient_scale) {
  // With this share, the weights that the average began with have no part in it.
  const double decay = settings_.moving_average;
  const double share = averages() ? (1 - decay) / (1 - std::pow(decay, static_cast<double>(averaged))) : 0;
  const auto t = static_cast<double>(update);
  engine_.kernels.run(
      Adam{.runs = runs_,
           .gradient_scale = static_cast<float>(gradient_scale),
           .beta1 = static_cast<float>(settings_.beta1),
           .beta2 = static_cast<float>(settings_.beta2),
           .epsilon = static_cast<float>(settings_.epsilon),
           .step_size = static_cast<float>(rate / (1 - std::pow(settings_.beta1, t))),
           .second_correction = static_cast<float>(1 / std::sqrt(1 - std::pow(settings_.beta2, t))),
           .shrink = static_cast<float>(1 - rate * settings_.weight_decay),
           .average_share = static_cast<float>(share)});
}

void Optimizer::swap_with_average() {
  for (const Slice& slice : slices_) {
    if (slice.master.size() == 0) continue;
    const Parameter& parameter = *slice.parameter;
    const Tensor spare = parameter.gradient.slice_rows(slice.rows);
    engine_.device.copy(slice.master, spare);
    engine_.device.copy(slice.average, slice.master);
    engine_.device.copy(spare, slice.average);
    if (parameter.type == DType::bf16)
      engine_.kernels.run(Convert{slice.master, parameter.value.slice_rows(slice.rows)});
  }
}

}  // namespace heddle
