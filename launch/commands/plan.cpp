#include "launch/commands/commands.hpp"
#include "launch/commands/plan_report.hpp"
#include "launch/commands/target_cluster.hpp"
#include "launch/commands/train_origin.hpp"
#include "model/inference/open_models.hpp"

namespace heddle {

namespace {

struct PlanRequest {
  TargetClusterOptions site;
  std::optional<int64_t> vocabulary;
  std::vector<fs::path> data;
  fs::path init;
  fs::path from;
  bool json = false;
  Overrides overrides;
};

PlanRequest read_plan_request(Arguments arguments) {
  PlanRequest request;
  CommandLine line(
      "heddle plan [--config NAME|FILE]... --ranks N [--gpu NAME] [--network NAME] [--section.key VALUE]...",
      "Forecasts the memory and time of every layout of a model, best first. It takes train's options.\n"
      "Without --gpu it measures this machine and, under mpirun, the links between the job's ranks.",
      "heddle plan --config big --ranks 64 --gpu h100 --network infiniband-400");
  request.site.add_to(line);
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
  request.overrides = parse_with_settings(line, arguments).all();
  if (request.vocabulary && !request.data.empty()) throw InputError("give either --data or --vocab-size");
  return request;
}

Sketch sketch_of(const PlanRequest& request, const World& world, Environment environment) {
  std::optional<Sketch> sketch;
  world.together([&] {
    environment.vocabulary = request.vocabulary.value_or(environment.vocabulary);
    if (!request.data.empty()) {
      Mixture mixture(request.data);
      environment = environment_of(request.overrides, mixture, environment);
    }
    sketch.emplace(request.overrides, environment);
  });
  return std::move(sketch).value();
}

}  // namespace

int plan_command(Arguments arguments, const World& world) {
  PlanRequest request;
  world.together([&] { request = read_plan_request(arguments); });
  TargetCluster site(request.site, world);
  const Beginning beginning = begin_at_origin(
      world, {.init = request.init, .from = request.from, .overrides = request.overrides}, site.ranks());
  request.overrides = beginning.overrides;
  if (const auto& model = beginning.start.model) request.vocabulary = checked_config(*model).vocabulary;
  const Sketch sketch = sketch_of(request, world, site.environment(request.overrides));
  PlanReport report{site.cluster(sketch), site.basis(sketch.environment.hardware),
                    sketch.environment.workload};
  world.on_leader([&] { report.plans = ranked(sketch.all_layouts(), report.workload, report.cluster); });
  if (world.leads()) fmt::print("{}", request.json ? report.json() : report.table());
  return exit_status::done;
}

}  // namespace heddle
