#include <nlohmann/json.hpp>

#include "launch/commands/commands.hpp"
#include "launch/settings/target_cluster.hpp"
#include "launch/train/start.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/inference/open_models.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

struct PlanRequest {
  TargetClusterOptions target;
  std::optional<int64_t> vocabulary;
  TrainRequest training;
  bool json = false;
};

PlanRequest read_plan_request(Arguments arguments) {
  PlanRequest request;
  CommandLine line(
      "heddle plan [--config NAME|FILE]... --ranks N [--gpu NAME] [--network NAME] [--section.key VALUE]...",
      "Forecasts the memory and time of every layout of a model, best first. It takes train's options,\nand "
      "submit's for the cluster. "
      "Without --gpu it measures this machine and, under mpirun, the links between the job's ranks.",
      "heddle plan --config big --ranks 64 --gpu h100 --network infiniband-400");
  request.target.add_to(line);
  line.option("data", "DATA", "take the vocabulary and the sequence lengths from a dataset",
              into(request.training.data), CommandLine::Times::any);
  line.option("vocab-size", "N",
              fmt::format("vocabulary size, without --data ({})", ModelConfig().vocabulary),
              into(request.vocabulary, Between<int64_t>{1, 10'000'000}));
  line.option("init", "MODEL", "take the shape from a model", into(request.training.init));
  line.option("from", "CHECKPOINT", "take the settings from a checkpoint", into(request.training.from));
  for (const char* name :
       {"out", "allow-changes", "trace", "trace-steps", "trace-kernels", "skip-batches", "trunk"}) {
    line.option_or_flag(name, "...", "", "is train's, and changes no plan", [](const std::string&) {});
  }
  line.flag("json", "print one JSON object", request.json);
  for (const SlurmSetting& setting : slurm_table()) {
    if (std::ranges::count(line.help().options, setting.name, &Help::Option::name) > 0) continue;
    line.option_or_flag(setting.name, "...", "", "is submit's, and changes no plan",
                        [](const std::string&) {});
  }
  const FilesAndFlags given = parse_with_settings(line, arguments);
  request.training.settings = given.merged();
  request.target.read_slurm(given.slurm);
  if (request.vocabulary && !request.training.data.empty())
    throw InputError("give either --data or --vocab-size");
  return request;
}

using Json = nlohmann::ordered_json;

std::string setting_text(const TimedPlan& plan, const std::string& key) {
  return find_setting(key).show({plan.settings});
}

double seconds_to_finish(const TimedPlan& plan) {
  return plan.time.seconds() * static_cast<double>(plan.settings.train.steps);
}

Json describe(const Link& link) {
  return {{"latency", link.latency}, {"bytes_per_second", link.bytes_per_second}};
}

Json describe(const TimedPlan& plan) {
  const RunSettings& run = plan.settings;
  const Traffic& traffic = plan.time.traffic;
  return {{"data", run.layout.data},
          {"tensor", run.layout.tensor},
          {"pipeline", run.layout.pipeline},
          {"bytes_per_rank", plan.memory.peak},
          {"seconds_per_step", plan.time.seconds()},
          {"fits", plan.memory.fits},
          {"checkpoint_copy_bytes", plan.memory.copy},
          {"schedule", setting_text(plan, "parallel.schedule")},
          {"micro_batch_tokens", run.train.micro_batch_tokens},
          {"zero", run.communication.zero},
          {"recompute", run.train.recompute},
          {"bubble", plan.time.bubble},
          {"traffic_bytes",
           {{"data", std::llround(traffic.data)},
            {"tensor", std::llround(traffic.tensor)},
            {"pipeline", std::llround(traffic.pipeline)}}},
          {"seconds_to_finish", seconds_to_finish(plan)}};
}

std::string describe_saves(const TimedPlan& plan) {
  if (plan.memory.copy == 0) return "training waits for them, on the best layout";
  return fmt::format("in the background, from a copy of {:.2f} GB on a rank's host, on the best layout",
                     gigabytes(plan.memory.copy));
}

std::string row(const TimedPlan& plan) {
  const RunSettings& run = plan.settings;
  const auto [data, pipeline, tensor] = run.layout;
  const Traffic& traffic = plan.time.traffic;
  return fmt::format(
      "{:>5} {:>8} {:>6} {:>4}  {:<11} {:>11} {:>9} {:>7.2f} {:>8.3g} {:>5.0f}% {:>6.2f} {:>8.2f} {:>6.2f} "
      "{:>9}{}\n",
      data, pipeline, tensor, run.communication.zero,
      pipeline > 1 ? setting_text(plan, "parallel.schedule") : "-", run.train.micro_batch_tokens,
      run.train.recompute ? "yes" : "no", gigabytes(plan.memory.peak), plan.time.seconds(),
      100 * plan.time.bubble, gigabytes(traffic.data), gigabytes(traffic.pipeline), gigabytes(traffic.tensor),
      duration(seconds_to_finish(plan)),
      plan.memory.fits
          ? ""
          : fmt::format("  does not fit: needs room for {:.2f} GB", gigabytes(plan.memory.reserved)));
}

/// The best plan comes first. `basis` says where the cluster's throughputs come from.
std::string forecast_json(std::span<const TimedPlan> plans, const Cluster& cluster,
                          const std::string& basis) {
  const RunSettings& run = plans.front().settings;
  Json report = {{"parameters", parameter_count(run.model)},
                 {"disk_bytes", disk_bytes(run)},
                 {"cluster",
                  {{"device", cluster.hardware.name},
                   {"basis", basis},
                   {"ranks_per_node", cluster.hardware.ranks_per_host},
                   {"bytes_per_rank", cluster.hardware.bytes_per_rank},
                   {"flops_per_second", cluster.throughput.flops_per_second},
                   {"within_node", describe(cluster.within_host)},
                   {"between_nodes", describe(cluster.between_hosts)}}}};
  for (const TimedPlan& plan : plans) report["layouts"].push_back(describe(plan));
  return report.dump() + '\n';
}

std::string forecast_text(std::span<const TimedPlan> plans, const Cluster& cluster, const std::string& basis,
                          const Workload& workload) {
  const TimedPlan& best = plans.front();
  const RunSettings& run = best.settings;
  const Hardware& hardware = cluster.hardware;
  std::string text = fmt::format(
      "model     {} parameters in {}; {} steps of {} target tokens, in sentences of {:.0f}\n"
      "cluster   {} x {}, {} on a node, each with {:.3g} GB and {:.3g} TFLOP/s\n"
      "links     a rank sends {:.3g} GB/s within a node{}\n"
      "basis     {}\n"
      "disk      {:.2f} GB for the checkpoints and model.h5\n"
      "saves     {}\n\n"
      "A forecast for the largest rank, best first:\n"
      "                                                            memory     step           GB sent in a "
      "step\n"
      " data pipeline tensor ZeRO  schedule    micro-batch recompute    GB  seconds bubble   data pipeline "
      "tensor "
      "to finish\n",
      parameter_count(run.model), setting_text(best, "train.precision"), run.train.steps,
      run.train.batch_tokens, workload.target_tokens, run.layout.ranks(), hardware.name,
      hardware.ranks_per_host, gigabytes(hardware.bytes_per_rank),
      cluster.throughput.flops_per_second * 1e-12, gigabytes(cluster.within_host.bytes_per_second),
      run.layout.ranks() > hardware.ranks_per_host
          ? fmt::format(", and {:.3g} GB/s between nodes", gigabytes(cluster.between_hosts.bytes_per_second))
          : "",
      basis, gigabytes(disk_bytes(run)), describe_saves(best));
  for (const TimedPlan& plan : plans) text += row(plan);
  if (best.time.reading_seconds > best.time.working_seconds) {
    text += "\nReading each batch takes longer than computing it, so fewer ranks may do as well.";
  }
  return text + (best.memory.fits ? fmt::format("\nThe best is {}\n", flags_for(run))
                                  : "\nNone fits; try more --ranks.\n");
}

}  // namespace

int plan_command(Arguments arguments, const World& world) {
  const PlanRequest request = world.together([&] { return read_plan_request(arguments); });
  TargetCluster target(request.target, world);
  const Start start = start_at_origin(world, request.training);
  const Overrides overrides = inherited_overrides(world, request.training, start, target.ranks());
  Environment environment = target.environment(overrides);
  const RunSettings settings = world.together([&] {
    environment.vocabulary = start.model ? checked_config(*start.model).vocabulary
                                         : request.vocabulary.value_or(environment.vocabulary);
    const auto data =
        request.training.data.empty() ? nullptr : std::make_unique<Mixture>(request.training.data);
    return resolve(overrides, data.get(), environment);
  });
  const Cluster cluster = target.cluster(settings, environment);
  const std::string basis = target.basis(environment.hardware);
  world.on_leader([&] {
    const Workload& workload = environment.workload;
    const std::vector<TimedPlan> plans = rank_plans(possible_plans(settings, environment), workload, cluster);
    fmt::print("{}", request.json ? forecast_json(plans, cluster, basis)
                                  : forecast_text(plans, cluster, basis, workload));
  });
  return exit_status::done;
}

}  // namespace heddle
