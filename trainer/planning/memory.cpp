#include "trainer/planning/memory.hpp"

#include "model/inference/model.hpp"
#include "parallel/data/zero3.hpp"
#include "trainer/step/micro_batches.hpp"
#include "trainer/step/pipeline_runner.hpp"
#include "trainer/step/rank_model.hpp"

namespace heddle {

namespace {

/// A guess at what the program, CUDA's libraries and their pinned buffers take of the host's memory.
constexpr int64_t host_overhead_of_a_gpu = 2'000'000'000;

/// The program, its libraries and buffers; on a GPU, the driver's, NCCL's and cuDNN's memory.
int64_t overhead(const RunSettings& settings, const Workload& workload, const Hardware& hardware) {
  if (hardware.device == DeviceKind::cuda) {
    const bool may_use_cudnn =
        settings.train.precision == DType::bf16 && 2 * workload.target_tokens >= long_span;
    return std::min<int64_t>(2'000'000'000, hardware.bytes_per_rank / 16) +
           (may_use_cudnn ? hardware.traits.working_bytes : 0);
  }
  const int64_t key_gradients = hardware.traits.key_gradient_sums * workload.longest *
                                (settings.model.d_k + settings.model.d_v) * size_of(DType::fp32);
  return (settings.layout.ranks() > 1 ? 55'000'000 : 45'000'000) + hardware.traits.working_bytes +
         key_gradients + workload.window_bytes;
}

/// oneDNN compiles its GEMMs for AMX for each count of tokens, and larger micro-batches have more counts.
int64_t compiled_bytes(const RunSettings& settings, const MicroBatchSizes& sizes, const Hardware& hardware) {
  if (!hardware.traits.compiles_bf16_gemms || settings.train.precision != DType::bf16) return 0;
  return 15'000'000 + 30'000 * std::min<int64_t>(2048, sizes.coarse.target_tokens);
}

/// Validation's beam search, for a batch of sources of the mean length.
int64_t search_bytes(const RankModel& part, const RunSettings& settings, const Workload& workload,
                     const Hardware& hardware) {
  if (!settings.valid_bleu || !settings.model.has_source()) return 0;
  const auto length = std::max<int64_t>(1, std::llround(workload.target_tokens * workload.source_ratio));
  const Prompt source{std::vector<int32_t>(length), length + TranslateSettings::usual_extra_length};
  return InferenceSession::max_bytes(part.chunks, largest_shard(settings, hardware),
                                     settings.model.has_source(),
                                     std::vector(divide_up(search_tokens(settings), length), source),
                                     {.beam = settings.valid_beam, .candidates = settings.valid_beam});
}

/// Weights, gradients and the optimizer's state, on the first replica.
int64_t state_bytes(const Parameters& parameters, const RunSettings& settings) {
  constexpr int64_t fp32 = size_of(DType::fp32);
  const int replicas = settings.layout.data;
  int64_t bytes = make_optimizer(settings.train.optimizer)->overhead(parameters, settings.layout).bytes;
  std::map<int64_t, int64_t> gathered_by_block;
  for (const Parameter& parameter : parameters.all()) {
    const Tensor& value = parameter.value;
    const int64_t own = own_rows(parameter, replicas, 0).size() * value.cols;
    const int64_t with_gradient = size_of(value.type) + (parameter.frozen ? 0 : fp32);
    const int64_t bf16_copy =
        reduces_in_bf16(parameter, settings.layout, settings.communication) ? size_of(DType::bf16) : 0;
    const int64_t whole = parameter.allocated_rows(replicas) * value.cols * (with_gradient + bf16_copy);
    if (parameter.sharded) gathered_by_block[parameter.block] += whole;
    bytes += parameter.sharded ? own * with_gradient : whole;
    if (parameter.embeds_tokens && replicas > 1)
      bytes +=
          std::min(EmbeddingBucket::most_rows(parameter), settings.train.batch_tokens) * value.cols * fp32;
    // Weights in fp32 are their own masters.
    bytes += own * fp32 *
             (values_per_weight(parameter, settings.train.optimizer) - (value.type == DType::fp32 ? 1 : 0));
  }
  int64_t largest = 0;
  for (const auto& [block, gathered] : gathered_by_block) largest = std::max(largest, gathered);
  return bytes + std::min<int64_t>(Zero3::buffers, std::ssize(gathered_by_block)) * largest;
}

/// What the first replica saves of them.
int64_t saved_bytes(const Parameters& parameters, const RunSettings& settings, int stage) {
  int64_t values = 0;
  for (const Parameter& parameter : parameters.all()) {
    const bool on_first_stage_too = parameter.replication == Replication::tied_embeddings ||
                                    parameter.replication == Replication::model_parallel;
    if (on_first_stage_too && stage > 0) continue;
    values += own_rows(parameter, settings.layout.data, 0).size() * parameter.value.cols *
              values_per_weight(parameter, settings.train.optimizer);
  }
  return size_of(DType::fp32) * values;
}

/// As the runner takes it, if a step has so many micro-batches like this one.
int64_t activation_bytes(const RankModel& part, int stage, const Schedule& schedule, int64_t micro_batches,
                         const Batch& batch, const RunSettings& settings, const Hardware& hardware) {
  ArenaSizes all;
  int number = stage;
  for (const ModelChunk& chunk : part.chunks) {
    const ChunkProfile one = dry_run_training(chunk, largest_shard(settings, hardware), settings, batch);
    const InFlight room = buffers_needed(schedule, number, settings.layout);
    all.kept += std::min(room.computing, micro_batches) * one.footprint.kept +
                std::min(room.in_all, micro_batches) * one.p2p_bytes;
    all.scratch = std::max(all.scratch, one.footprint.scratch);
    all.layer = std::max(all.layer, one.footprint.layer);
    number += settings.layout.pipeline;
  }
  return all.kept + all.scratch + all.layer;
}

/// The largest mean over ranks that share one memory.
int64_t pooled(std::span<const int64_t> stages, const Layout& layout, int ranks_per_memory) {
  int64_t most = 0;
  for (int first = 0; first < layout.ranks(); first += ranks_per_memory) {
    int64_t sum = 0;
    for (int rank = first; rank < std::min(first + ranks_per_memory, layout.ranks()); ++rank) {
      sum += stages[layout.coordinates(rank).stage];
    }
    most = std::max(most, sum / ranks_per_memory);
  }
  return most;
}

MemoryForecast memory_to_train(const RunSettings& settings, const Workload& workload,
                               const Hardware& hardware) {
  const Layout& layout = settings.layout;
  const MicroBatchSizes sizes(settings, workload);
  const std::vector<Schedule> schedules =
      schedules_of(settings, block_flops(settings, workload), settings.pipeline.schedule,
                   std::min(sizes.high_count, steady_count(layout)));
  const bool has_source = settings.model.has_source();
  // An LSTM's bridge and a classifier also keep rows for each sentence.
  const auto of_size = [&](int64_t tokens, int64_t sentences) {
    return Batch::of_size(has_source ? tokens : 0, tokens, sentences, layout.tensor);
  };
  const int64_t compiled = compiled_bytes(settings, sizes, hardware);
  const int64_t steps = settings.train.steps;

  std::vector<int64_t> peaks;
  std::vector<int64_t> reserved;
  std::vector<int64_t> checkpoint_copies;
  for (int stage = 0; stage < layout.pipeline; ++stage) {
    const RankModel part(settings, {.stage = stage, .tensor_rank = layout.tensor - 1});
    const int64_t fixed = overhead(settings, workload, hardware) + state_bytes(part.parameters, settings) +
                          search_bytes(part, settings, workload, hardware);
    const auto with = [&](int64_t count, const Batch& batch) {
      return fixed + activation_bytes(part, stage, schedules[stage], count, batch, settings, hardware);
    };
    checkpoint_copies.push_back(saved_bytes(part.parameters, settings, stage));
    if (hardware.device == DeviceKind::cuda) {
      const Batch largest = Batch::largest(sizes.most_tokens, has_source, layout.tensor);
      peaks.push_back(reserved.emplace_back(with(sizes.high_count + 1, largest)));
      continue;
    }
    // A host's pages cost nothing until they are touched, and new counts of tokens soon grow rare.
    peaks.push_back(with(sizes.coarse.count, sizes.coarse.batch(layout.tensor)) +
                    compiled * steps / (steps + 10));
    const Batch fullest = of_size(sizes.fullest_tokens, sizes.coarse.sentences);
    const Batch longest = of_size(settings.train.copies() * workload.longest, 1);
    reserved.push_back(compiled + std::max(with(sizes.usual.count + 1, fullest), with(1, longest)));
  }
  const auto forecast = [&](int64_t copy) {
    const int64_t needed = pooled(reserved, layout, hardware.ranks_per_memory);
    return MemoryForecast{std::ranges::max(peaks), needed, needed <= hardware.bytes_per_rank, copy};
  };
  const MemoryForecast blocking = forecast(0);
  if (!settings.saving.background || !saves_on_the_way(settings)) return blocking;
  const int64_t copy = std::ranges::max(checkpoint_copies);
  if (hardware.device == DeviceKind::cuda) {
    const bool fits = copy + workload.window_bytes + host_overhead_of_a_gpu <= hardware.host_bytes_per_rank;
    return fits ? forecast(copy) : blocking;
  }
  for (auto* bytes : {&peaks, &reserved})
    std::ranges::transform(*bytes, checkpoint_copies, bytes->begin(), std::plus());
  return forecast(copy).fits ? forecast(copy) : blocking;
}

/// A rank's part of the dataset may take half of what its host has left. A run that reads under a hundredth
/// of it is sooner done without.
int64_t held_data_bytes(const MemoryForecast& memory, const RunSettings& settings, const Workload& workload,
                        const Hardware& hardware) {
  const int64_t left =
      hardware.device == DeviceKind::cpu
          ? hardware.bytes_per_rank - memory.reserved
          : hardware.host_bytes_per_rank - memory.copy - workload.window_bytes - host_overhead_of_a_gpu;
  const int64_t part = divide_up(workload.stored_bytes, settings.layout.ranks());
  const double bytes_read = static_cast<double>(settings.train.steps) *
                            static_cast<double>(settings.train.batch_tokens) * (1 + workload.source_ratio) *
                            sizeof(int32_t);
  return 2 * part <= left && 100 * bytes_read >= static_cast<double>(workload.stored_bytes) ? part : 0;
}

}  // namespace

MemoryForecast forecast_memory(const RunSettings& settings, const Workload& workload,
                               const Hardware& hardware) {
  MemoryForecast memory = memory_to_train(settings, workload, hardware);
  memory.held_data = held_data_bytes(memory, settings, workload, hardware);
  if (hardware.device == DeviceKind::cpu) memory.peak += memory.held_data;
  return memory;
}

/// A new checkpoint is written before an old one goes.
int64_t disk_bytes(const RunSettings& settings) {
  const Retention& retention = settings.checkpoint;
  const int64_t steps = settings.train.steps;
  const auto before_the_end = [&](int64_t every) { return every > 0 ? (steps - 1) / every : 0; };
  const int64_t validations = before_the_end(settings.valid_every);
  const int64_t milestones =
      before_the_end(settings.saving.milestone_every) + (last_stable_step(settings.train.lr) > 0 ? 1 : 0);
  const int64_t written =
      settings.saving.minutes > 0 ? steps : before_the_end(retention.every) + validations + milestones + 1;
  const int64_t for_the_best = validations == 0 ? 0 : settings.patience > 0 ? retention.average : 1;
  const int64_t at_a_time =
      std::min(written, std::max(retention.keep, retention.average) + for_the_best + milestones + 1);
  return parameter_count(settings.model) * size_of(DType::fp32) +
         at_a_time * checkpoint_bytes(settings.model, settings.train.optimizer);
}

}  // namespace heddle
