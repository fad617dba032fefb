#include "launch/commands/commands.hpp"
#include "launch/commands/plan_report.hpp"
#include "launch/commands/train_origin.hpp"
#include "launch/settings/machine.hpp"
#include "launch/settings/resolve.hpp"
#include "parallel/core/threads.hpp"
#include "trainer/backend/gpus.hpp"
#include "trainer/decoding/loaded_model.hpp"
#include "trainer/planning/probe.hpp"

namespace heddle {

namespace {

constexpr int usual_gpus_on_a_node = 8;
constexpr int usual_cores_for_a_gpu = 8;

struct Request {
  std::optional<int> ranks;
  std::optional<int> ranks_per_node;
  std::optional<int64_t> vocabulary;
  std::vector<fs::path> data;
  fs::path init;
  fs::path from;
  std::string gpu;
  std::string network;
  bool json = false;
  Choices choices;
};

/// A handler that keeps the name of a preset.
template <class Preset>
CommandLine::Handler naming(std::string& name, const OneOf<Preset>& presets) {
  return [&name, presets](const std::string& text) {
    presets.parse(text);
    name = text;
  };
}

Request read_request(Arguments arguments) {
  Request request;
  const OneOf<GpuPreset> gpus{gpu_presets()};
  const OneOf<NetworkPreset> networks{network_presets()};
  CommandLine line(
      "heddle plan [--config NAME|FILE]... --ranks N [--gpu NAME] [--network NAME] [--section.key VALUE]...",
      "Forecasts the memory and time of every layout of a model, best first. It takes train's options.\n"
      "Without --gpu it measures this machine and, under mpirun, the links between the job's ranks.",
      "heddle plan --config big --ranks 64 --gpu h100 --network infiniband-400");
  line.option("ranks", "N", "in the job to plan (as many as in this one)",
              into(request.ranks, Between{1, 1 << 16}));
  line.option("ranks-per-node", "N", "(8 with --gpu; as under mpirun; else one for each GPU or core)",
              into(request.ranks_per_node, Between{1, 1 << 16}));
  line.option("gpu", "NAME", gpus.placeholder(), naming(request.gpu, gpus));
  line.option("network", "NAME",
              networks.placeholder() +
                  ", in Gbit/s (as measured; else infiniband-200 with --gpu, and ethernet-10 without)",
              naming(request.network, networks));
  line.option("data", "DATA", "take the vocabulary and the sentences' lengths from a dataset",
              into(request.data), CommandLine::Times::any);
  line.option("vocab-size", "N", fmt::format("without --data ({})", ModelConfig().vocabulary),
              into(request.vocabulary, Between<int64_t>{1, 10'000'000}));
  line.option("init", "MODEL", "take the shape from a model", into(request.init));
  line.option("from", "CHECKPOINT", "take the settings from a checkpoint", into(request.from));
  for (const char* name : {"out", "allow-changes", "trace", "trace-steps", "skip-batches"}) {
    line.option_or_flag(name, "...", "", "is train's, and changes no plan", [](const std::string&) {});
  }
  line.flag("json", "print one JSON object", request.json);
  request.choices = parse_with_settings(line, arguments);
  if (request.vocabulary && !request.data.empty()) throw InputError("give either --data or --vocab-size");
  if (!request.gpu.empty() && wanted_device(request.choices) == DeviceKind::cpu) {
    throw InputError("give either --gpu or --device cpu");
  }
  return request;
}

Link network_of(const Request& request, int ranks_per_host) {
  const std::string usual = request.gpu.empty() ? "ethernet-10" : "infiniband-200";
  const OneOf<NetworkPreset> networks{network_presets()};
  return link_of(networks.parse(request.network.empty() ? usual : request.network), ranks_per_host);
}

Sketch sketch_of(const Request& request, const World& world, Situation situation) {
  std::optional<Sketch> sketch;
  world.together([&] {
    situation.vocabulary = request.vocabulary.value_or(situation.vocabulary);
    if (!request.data.empty()) {
      Mixture mixture(request.data);
      situation = situation_of(request.choices, mixture, situation);
    }
    sketch.emplace(request.choices, situation);
  });
  return std::move(sketch).value();
}

PlanReport report_on(const Sketch& sketch, const World& world, const Cluster& cluster,
                     const std::string& basis) {
  PlanReport report{cluster, basis, sketch.situation.workload};
  world.on_leader([&] { report.plans = ranked(sketch.all_layouts(), report.workload, cluster); });
  return report;
}

PlanReport plan_for_gpus(const Request& request, const World& world, int ranks) {
  const GpuPreset gpu = OneOf<GpuPreset>{gpu_presets()}.parse(request.gpu);
  const int per_node = std::min(ranks, request.ranks_per_node.value_or(usual_gpus_on_a_node));
  const Sketch sketch = sketch_of(request, world,
                                  {.ranks = ranks,
                                   .threads = usual_cores_for_a_gpu,
                                   .hardware = hardware_of(request.gpu, gpu, per_node)});
  const Cluster cluster{sketch.situation.hardware, rates_of(gpu, sketch.settings.run.train.precision),
                        link_of(gpu), network_of(request, per_node)};
  return report_on(sketch, world, cluster, "data sheets; nothing is measured");
}

/// The planned job's nodes are like this job's, though they may hold another number of ranks.
PlanReport plan_for_such_nodes(const Request& request, const World& world, int ranks) {
  const Backend backend = open_backend(wanted_device(request.choices), world.everyone());
  const bool cpu = backend.kind == DeviceKind::cpu;
  Hardware hardware = survey_hardware(world, backend);
  const int now = hardware.ranks_per_host;
  const int cores = survey_cores(world.host()).threads * now;
  const int usual = world.size() > 1 ? now : cpu ? cores : static_cast<int>(find_gpus().usable.size());
  const int per_node = hardware.ranks_per_host = std::min(ranks, request.ranks_per_node.value_or(usual));
  if (cpu) {
    hardware.bytes_per_rank = hardware.bytes_per_rank * now / per_node;
    hardware.ranks_per_memory = per_node;
  }
  const Sketch sketch = sketch_of(
      request, world, {.ranks = ranks, .threads = std::max(1, cores / per_node), .hardware = hardware});
  start_threads(sketch.settings.threads);

  const Link network = network_of(request, per_node);
  Cluster cluster = measure_cluster(world, backend, sketch.situation.hardware, sketch.settings.run,
                                    sketch.situation.workload, network);
  const auto crowding = [&](int on_node) {
    return std::max(1.0, 1.0 * on_node * sketch.settings.threads / cores);
  };
  if (cpu) cluster.rates = cluster.rates.slower(crowding(per_node) / crowding(now));
  if (!request.network.empty()) cluster.between_hosts = network;

  std::string basis = "the rates are measured";
  if (per_node > 1)
    basis += now > 1 ? "; so is the link within a node" : "; the link within a node is a guess";
  if (ranks > per_node) {
    basis += world.size() > now && request.network.empty() ? "; the network is measured"
                                                           : "; the network is as --network says";
  }
  return report_on(sketch, world, cluster, basis);
}

}  // namespace

int plan_command(Arguments arguments, const World& world) {
  Request request;
  world.together([&] { request = read_request(arguments); });
  const int ranks = request.ranks.value_or(world.size());
  const Beginning beginning =
      begin_at_origin(world, {.init = request.init, .from = request.from, .choices = request.choices}, ranks);
  request.choices = beginning.choices;
  if (const auto& model = beginning.start.model) request.vocabulary = checked_config(*model).vocabulary;
  const PlanReport report =
      (request.gpu.empty() ? plan_for_such_nodes : plan_for_gpus)(request, world, ranks);
  if (world.leads()) fmt::print("{}", request.json ? report.json() : report.table());
  return exit_status::done;
}

}  // namespace heddle
