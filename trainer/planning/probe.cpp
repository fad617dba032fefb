#include "trainer/planning/probe.hpp"

#include <numeric>

#include "parallel/core/threads.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "parallel/groups/single_rank_group.hpp"
#include "trainer/planning/stopwatch.hpp"
#include "trainer/step/micro_batch_state.hpp"
#include "trainer/step/rank_model.hpp"

namespace heddle {

namespace {

/// How a kind of device is probed. Of the throughput only the proportions count, since the probe scales it.
struct ProbeSize {
  Throughput proportions;
  int64_t widest;  ///< d_model
  double flops;    ///< in a trial, on each thread
  int64_t uncached_bytes;
};

ProbeSize probe_size_for(DeviceKind device, DType precision) {
  const bool bf16 = precision == DType::bf16;
  if (device == DeviceKind::cpu)
    return {{bf16 ? 4e11 : 2e11, 4e10, 5e-6, 0, 0.07}, 512, 3e10, int64_t{1} << 26};
  return {{bf16 ? 6e14 : 5e13, 2.5e12, 5e-6}, 2048, 2e12, int64_t{1} << 28};
}

/// One layer of each stack, with the share of the vocabulary that keeps the loss in proportion.
RunSettings probe_model(const RunSettings& settings, int64_t widest) {
  RunSettings small{.model = settings.model, .train = {.precision = settings.train.precision}};
  ModelConfig& model = small.model;
  const int64_t narrowing = divide_up(model.d_model, widest);
  for (int64_t* size : {&model.d_model, &model.heads, &model.d_ff}) *size = divide_up(*size, narrowing);
  model.d_ff = std::min(model.d_ff, 8 * widest);
  model.heads = std::min(model.heads, divide_up(2 * widest, std::max(model.d_k, model.d_v)));
  if (model.kv_heads > 0) model.kv_heads = std::gcd(model.kv_heads, model.heads);
  const int64_t layers = model.encoder_layers + model.decoder_layers;
  for (int64_t* depth : {&model.encoder_layers, &model.decoder_layers}) *depth = std::min<int64_t>(*depth, 1);
  const int64_t left = model.encoder_layers + model.decoder_layers;
  model.vocabulary = std::min(16 * widest, divide_up(left * model.vocabulary, narrowing * layers));
  model.start_token = no_token;
  return small;
}

/// How many times as long a micro-batch takes as the probe's proportions say.
double slowdown(const Backend& backend, const RunSettings& small, const Workload& workload,
                const ProbeSize& probe, const Stopwatch& stopwatch) {
  Device& device = *backend.device;
  SingleRankGroup alone(device);
  const Engine engine{device, *backend.kernels, alone, small.train.precision};
  const double target = std::ceil(workload.target_tokens);
  const double source = std::ceil(target * workload.source_ratio);
  const double threads = backend.kind == DeviceKind::cpu ? thread_count() : 1;
  const double pairs =
      std::ceil(std::min(threads * probe.flops / ModelFlops(small.model).of_pair(source, target),
                         static_cast<double>(engine.kernels.traits().micro_batch_tokens) / target));
  const Batch batch =
      Batch::of_size(std::llround(pairs * source), std::llround(pairs * target), std::llround(pairs), 1);

  RankModel part(small, {});
  part.parameters.allocate_values(device);
  part.parameters.allocate_gradients(device);
  part.parameters.load(device, part.parameters.initial_values(1));
  ModelChunk& chunk = part.chunks.front();
  chunk.extend_positions(std::llround(std::max(source, target)), device);
  const ChunkProfile needs = dry_run_training(chunk, shape_of(engine), small, batch);
  Arena p2p_buffer(device, needs.p2p_bytes, for_probing);
  Arena kept(device, needs.footprint.kept, for_probing);
  Arena scratch(device, needs.footprint.scratch, for_probing);
  Arena sums(device, alignment, for_probing);
  const Tensor loss_sums = sums.tensor(2, 1, DType::fp32);

  const double seconds = stopwatch.seconds(0.5, [&] {
    MicroBatchState state(chunk, batch, shape_of(engine), p2p_buffer);
    LayerContext context(engine, kept, scratch, batch, {Random()});
    state.forward(context, {0.1F, 1}, loss_sums);
    state.backward(context, false);
  });
  return seconds / (probe.proportions.seconds(needs.forward) + probe.proportions.seconds(needs.backward));
}

double memory_bandwidth(Device& device, int64_t bytes, const Stopwatch& stopwatch) {
  constexpr int64_t cols = 1024;
  Arena memory(device, 2 * bytes, for_probing);
  const Tensor from = memory.tensor(bytes / size_of(DType::fp32) / cols, cols, DType::fp32);
  const Tensor to = memory.tensor(from.rows, cols, DType::fp32);
  device.zero(from);
  return static_cast<double>(2 * bytes) / stopwatch.seconds(0.05, [&] { device.copy(from, to); });
}

/// All-reduces ever larger tensors, until one takes long enough to give the bandwidth.
std::optional<Link> measure_link(const World& world, const Backend& backend, const Communicator& ranks) {
  constexpr double long_enough = 0.05;
  constexpr int64_t most_bytes = int64_t{1} << 25;
  const double members = max_over(world.everyone(), ranks.size());
  if (members == 1) return std::nullopt;
  const std::unique_ptr<Group> group = backend.make_group(ranks);
  const Stopwatch stopwatch(world.everyone(), *backend.device);
  Arena memory(*backend.device, most_bytes, for_probing);
  const Tensor all = memory.tensor(most_bytes / size_of(DType::fp32), 1, DType::fp32);
  const auto seconds_for = [&](int64_t count) {
    return stopwatch.seconds(0.02, [&] { group->all_reduce(all.slice_rows({0, count})).wait(); });
  };
  const double latency = seconds_for(64) / 2 / std::log2(members);
  for (int64_t count = all.rows / 64;; count *= 4) {
    const double seconds = seconds_for(count);
    if (seconds < long_enough && count < all.rows) continue;
    return Link{latency, 2 * (1 - 1 / members) * static_cast<double>(count * size_of(all.type)) / seconds};
  }
}

Throughput measure_throughput(const World& world, const Backend& backend, const Hardware& hardware,
                              const RunSettings& settings, const Workload& workload) {
  const ProbeSize probe = probe_size_for(backend.kind, settings.train.precision);
  const Stopwatch stopwatch(world.everyone(), *backend.device);
  // Ranks may differ in their threads, and so in their batches.
  const double slower = max_over(
      world.everyone(), slowdown(backend, probe_model(settings, probe.widest), workload, probe, stopwatch));
  const int64_t bytes = std::min(probe.uncached_bytes, round_up(hardware.bytes_per_rank / 8, 1 << 20));
  Throughput throughput = probe.proportions.slower(slower);
  throughput.streamed_bytes_per_second =
      max_over(world.everyone(), memory_bandwidth(*backend.device, bytes, stopwatch));
  return throughput;
}

/// A CPU rank reads a message, writes it, and reads it again to sum it. GPUs are taken to have PCIe 4 alone.
Link link_within_host(DeviceKind device, const Throughput& throughput) {
  return device == DeviceKind::cpu ? Link{5e-6, throughput.streamed_bytes_per_second / 4} : Link{1e-5, 2e10};
}

}  // namespace

Hardware survey_hardware(const World& world, const Backend& backend) {
  const auto on_host = static_cast<int>(max_over(world.everyone(), world.host().size()));
  const bool cpu = backend.kind == DeviceKind::cpu;
  const int sharers = cpu ? world.host().size() : backend.ranks_per_gpu;
  const auto least_share = [&](const Device& device, int among) {
    return static_cast<int64_t>(-max_over(world.everyone(), -static_cast<double>(device.capacity()) / among));
  };
  return {backend.device->name(),
          backend.kind,
          backend.kernels->traits(),
          on_host,
          least_share(*backend.device, sharers),
          cpu ? on_host : 1,
          least_share(CpuDevice(), world.host().size())};
}

Cluster typical_cluster(const Hardware& hardware, const RunSettings& settings) {
  const Link network =
      link_of(network_presets().parse(usual_network(hardware.device)), hardware.ranks_per_host);
  if (hardware.device == DeviceKind::cuda) {
    const GpuPreset gpu = gpu_presets().parse("a100");
    return {hardware, throughput_of(gpu, settings.train.precision), link_of(gpu), network};
  }
  Throughput throughput = probe_size_for(hardware.device, settings.train.precision).proportions;
  throughput.streamed_bytes_per_second = throughput.bytes_per_second / 2;
  return {hardware, throughput, link_within_host(hardware.device, throughput), network};
}

Cluster measure_cluster(const World& world, const Backend& backend, const Hardware& hardware,
                        const RunSettings& settings, const Workload& workload, Link network) {
  const Throughput throughput = measure_throughput(world, backend, hardware, settings, workload);
  return {hardware, throughput,
          measure_link(world, backend, world.host()).value_or(link_within_host(backend.kind, throughput)),
          measure_link(world, backend, world.everyone().split(world.host().rank())).value_or(network)};
}

}  // namespace heddle
