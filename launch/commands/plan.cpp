#include "launch/commands/commands.hpp"
#include "launch/commands/plan_report.hpp"
#include "launch/settings/target_cluster.hpp"
#include "launch/train/start.hpp"
#include "model/inference/open_models.hpp"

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
      "Forecasts the memory and time of every layout of a model, best first. It takes train's options.\n"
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
  for (const char* name : {"out", "allow-changes", "trace", "trace-steps", "skip-batches"}) {
    line.option_or_flag(name, "...", "", "is train's, and changes no plan", [](const std::string&) {});
  }
  line.flag("json", "print one JSON object", request.json);
  request.training.overrides = parse_with_settings(line, arguments).merged();
  if (request.vocabulary && !request.training.data.empty())
    throw InputError("give either --data or --vocab-size");
  return request;
}

}  // namespace

int plan_command(Arguments arguments, const World& world) {
  PlanRequest request;
  world.together([&] { request = read_plan_request(arguments); });
  TargetCluster target(request.target, world);
  const Start start = start_at_origin(world, request.training);
  const Overrides overrides = inherited_overrides(world, request.training, start, target.ranks());
  Environment environment = target.environment(overrides);
  RunSettings settings;
  world.together([&] {
    if (start.model) request.vocabulary = checked_config(*start.model).vocabulary;
    environment.vocabulary = request.vocabulary.value_or(environment.vocabulary);
    const auto data =
        request.training.data.empty() ? nullptr : std::make_unique<Mixture>(request.training.data);
    settings = resolve(overrides, data.get(), environment);
  });
  PlanReport report{target.cluster(settings, environment), target.basis(environment.hardware),
                    environment.workload};
  world.on_leader([&] {
    report.plans = rank_plans(possible_plans(settings, environment), report.workload, report.cluster);
  });
  if (world.leads()) fmt::print("{}", request.json ? report.json() : report.table());
  return exit_status::done;
}

}  // namespace heddle
