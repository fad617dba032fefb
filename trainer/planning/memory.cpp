#include "trainer/planning/memory.hpp"

#include "trainer/training/micro_batches.hpp"
#include "trainer/training/model_part.hpp"
#include "trainer/training/runner.hpp"

namespace heddle {

namespace {

/// The program, its libraries, compiled products and buffers; on a GPU, the driver's and NCCL's memory.
int64_t overhead(const RunSettings& settings, const Workload& workload, const Hardware& hardware) {
  if (hardware.device == DeviceKind::cuda)
    return std::min<int64_t>(2'000'000'000, hardware.bytes_per_rank / 16);
  // oneDNN compiles its bf16 products for each count of tokens. Larger micro-batches have more counts, and
  // new ones grow rare after some dozen steps.
  const int64_t steps = settings.train.steps;
  const int64_t tokens = std::min<int64_t>(2048, MicroBatchSizes(settings, workload).coarse.target_tokens);
  const int64_t products =
      settings.train.precision == DType::bf16 ? 30'000 * tokens * steps / (steps + 10) : 0;
  return (settings.layout.ranks() > 1 ? 70'000'000 : 60'000'000) + products + workload.window_bytes;
}

/// Weights, gradients and the optimizer's state, on the first replica.
int64_t state_bytes(const Parameters& parameters, const RunSettings& settings) {
  constexpr int64_t fp32 = size_of(DType::fp32);
  int64_t bytes = 0;
  for (const Parameter& parameter : parameters.all()) {
    const Tensor& value = parameter.value;
    const int64_t travelling = travels_narrow(parameter, settings) ? size_of(DType::bf16) : 0;
    bytes +=
        round_up(value.rows, settings.layout.data) * value.cols * (size_of(value.type) + fp32 + travelling);
    const int64_t moments_and_master = value.type == DType::fp32 ? 2 : 3;
    bytes += own_rows(parameter, settings.layout.data, 0).size() * value.cols * moments_and_master * fp32;
  }
  return bytes;
}

/// As the runner takes it, if a step has so many micro-batches like this one.
int64_t activation_bytes(const ModelPart& part, int stage, const Schedule& schedule, int64_t micro_batches,
                         const Batch& batch, const RunSettings& settings, const Hardware& hardware) {
  Footprint all;
  int number = stage;
  for (const Stage& chunk : part.chunks) {
    const Rehearsed one = rehearse_training(chunk, largest_shard(settings, hardware), settings, batch);
    const InFlight room = room_needed(schedule, number, settings.layout);
    all.kept += std::min(room.computing, micro_batches) * one.footprint.kept +
                std::min(room.in_all, micro_batches) * one.mailbox;
    all.scratch = std::max(all.scratch, one.footprint.scratch);
    all.layer = std::max(all.layer, one.footprint.layer);
    number += settings.layout.pipeline;
  }
  return all.kept + all.scratch + all.layer;
}

/// The largest mean over ranks that draw on one memory.
int64_t pooled(std::span<const int64_t> stages, const Layout& layout, int ranks_per_memory) {
  int64_t most = 0;
  for (int first = 0; first < layout.ranks(); first += ranks_per_memory) {
    int64_t sum = 0;
    for (int rank = first; rank < std::min(first + ranks_per_memory, layout.ranks()); ++rank) {
      sum += stages[layout.place(rank).stage];
    }
    most = std::max(most, sum / ranks_per_memory);
  }
  return most;
}

}  // namespace

MemoryForecast forecast_memory(const RunSettings& settings, const Workload& workload,
                               const Hardware& hardware) {
  const Layout& layout = settings.layout;
  const MicroBatchSizes sizes(settings, workload);
  const std::vector<Schedule> schedules =
      schedules_of(settings, workload.source_share, settings.pipeline.schedule,
                   std::min(sizes.high_count, steady_count(layout)));
  const Batch largest = Batch::of_size(sizes.most_tokens, sizes.most_tokens, 1, layout.tensor);
  const Batch coarse = sizes.coarse.batch(layout.tensor);

  int64_t peak = 0;
  std::vector<int64_t> reserved;
  for (int stage = 0; stage < layout.pipeline; ++stage) {
    const ModelPart part(settings, {.stage = stage, .shard = layout.tensor - 1});
    const int64_t fixed = overhead(settings, workload, hardware) + state_bytes(part.parameters, settings);
    const auto with = [&](int64_t count, const Batch& batch) {
      return fixed + activation_bytes(part, stage, schedules[stage], count, batch, settings, hardware);
    };
    reserved.push_back(with(sizes.high_count + 1, largest));
    // A host's pages cost nothing until they are touched.
    peak = std::max(peak,
                    hardware.device == DeviceKind::cpu ? with(sizes.coarse.count, coarse) : reserved.back());
  }
  const int64_t needed = pooled(reserved, layout, hardware.ranks_per_memory);
  return {peak, needed, needed <= hardware.bytes_per_rank};
}

/// A new checkpoint is written before an old one goes. It has the weights and two moments.
int64_t disk_bytes(const RunSettings& settings) {
  const Retention& retention = settings.checkpoint;
  const int64_t written = retention.every > 0 ? divide_up(settings.train.steps, retention.every) : 1;
  const int64_t at_a_time = std::min(written, std::max(retention.keep, retention.average) + 1);
  return parameter_count(settings.model) * size_of(DType::fp32) * (3 * at_a_time + 1);
}

}  // namespace heddle
