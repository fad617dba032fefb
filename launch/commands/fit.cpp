#include <nlohmann/json.hpp>

#include "launch/commands/commands.hpp"
#include "launch/experiments/experiment.hpp"
#include "launch/fit/next_run.hpp"
#include "launch/reports/law_words.hpp"
#include "launch/scaling/observations_csv.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

namespace {

struct FitRequest {
  std::vector<fs::path> paths;
  std::optional<double> flops;
  std::optional<double> hours;
  std::optional<int64_t> width;
  std::optional<double> tokens;
  TargetClusterOptions target;
  std::vector<fs::path> data;
  int64_t worst_dropped = 0;
  std::string encoding = "utf-8";
  bool json = false;
};

FitRequest read_fit_request(Arguments arguments) {
  FitRequest request;
  CommandLine line(
      "heddle fit PATH... [--flops C | --hours H [--gpu NAME] [--ranks N] | --width W --tokens D]",
      "Fits loss = E + A / N^alpha + B / D^beta, and says which run to make next. A PATH is a sweep or a "
      "run, or a\n"
      "CSV with the columns parameters, loss, and tokens or flops.",
      "heddle fit sizes --hours 4 --gpu h100 --ranks 16");
  line.positional("PATH", into(request.paths), CommandLine::Times::at_least_once);
  line.option("flops", "C", "the budget of the next run (10 times the largest run's)",
              into(request.flops, Between{1.0, 1e40}));
  line.option("hours", "H", "or its time, on this machine or as the next four options say",
              into(request.hours, Between{1e-4, 1e5}));
  request.target.add_to(line);
  line.option("width", "W", "or forecast the largest run at this width, for --tokens",
              into(request.width, Between<int64_t>{1, ModelConfig::most_width}));
  line.option("tokens", "D", "target tokens, with --width", into(request.tokens, Between{1.0, 1e30}));
  line.option("data", "DATA", "the dataset for the command; without it, --hours plans for the largest run's",
              into(request.data), CommandLine::Times::any);
  line.option("drop-worst", "N", "leave out the rows of a CSV with the highest losses (0)",
              into(request.worst_dropped, Between<int64_t>{0, 1'000'000}));
  line.option("encoding", "NAME", "of a CSV (utf-8)", into(request.encoding));
  line.flag("json", "print one JSON object", request.json);
  line.parse(arguments);
  for (const fs::path& path : request.paths) {
    if (!fs::exists(path)) throw InputError("{} does not exist", path.string());
  }
  if (request.flops.has_value() + request.hours.has_value() + request.width.has_value() > 1)
    throw InputError("give one of --flops, --hours and --width");
  if (request.width.has_value() != request.tokens.has_value())
    throw InputError("--width and --tokens go together");
  request.target.read_slurm();
  if (request.target.any() && !request.hours)
    throw InputError("--ranks, --ranks-per-node, --gpu and --network need --hours");
  return request;
}

SizeStudy study_of_tables(const FitRequest& request) {
  if (request.hours || request.width)
    throw InputError(
        "--hours and --width need a sweep, since a CSV does not describe its models; give --flops");
  std::vector<Observation> points;
  for (const fs::path& path : request.paths) {
    if (fs::is_directory(path))
      throw InputError("give either sweeps or CSV files, since they may count N differently");
    std::ranges::copy(read_observations(path, request.encoding), std::back_inserter(points));
  }
  std::ranges::stable_sort(points, {}, &Observation::loss);
  points.resize(std::max<int64_t>(0, std::ssize(points) - request.worst_dropped));
  return {.fit = fit_law(points)};
}

SizeStudy study_of_runs(const FitRequest& request, const Experiment& experiment) {
  if (request.worst_dropped > 0)
    throw InputError("--drop-worst is for a CSV; of a sweep, give the runs to keep");
  const std::vector<SizeStudy> studies = size_studies(experiment);
  if (studies.empty())
    throw InputError("the runs cannot carry a fit: all have one size, or one for each model.block");
  if (studies.size() > 1)
    throw InputError("the runs follow different laws, such as {} and {}; give those of one",
                     studies[0].subject, studies[1].subject);
  for (const RunSummary& run : experiment.runs) {
    if (!run.is(Status::State::done)) note("leaving out {}, which is {}", run.name, run.state());
  }
  return studies.front();
}

/// The same facts, as sentences and as JSON.
struct FitAnswer {
  std::vector<std::string> lines;
  nlohmann::ordered_json json;
  std::vector<std::string> cautions;

  explicit FitAnswer(const SizeStudy& study) : lines(words_on_the_fit(study)), cautions(study.cautions) {
    const auto& fit = std::get<LawFit>(study.fit);
    lines.insert(lines.begin(), formula_of(fit.law));
    const auto coefficients = {std::pair("E", &ScalingLaw::e),
                               {"A", &ScalingLaw::a},
                               {"alpha", &ScalingLaw::alpha},
                               {"B", &ScalingLaw::b},
                               {"beta", &ScalingLaw::beta}};
    for (const auto& [name, coefficient] : coefficients) json[name] = fit.law.*coefficient;
    for (const auto& [name, coefficient] : coefficients)
      json["intervals"][name] = ends_of(fit.interval_of(coefficient));
    json["runs"] = fit.points.size();
    json["flops_per_parameter_and_token"] = fit.flops_factor;
    if (const auto& check = fit.check)
      json["held_out"] = {{"runs", check->count},
                          {"loss", check->largest.loss},
                          {"forecast", check->forecast},
                          {"worst_error", check->worst_error}};
  }

  static std::array<double, 2> ends_of(Interval interval) { return {interval.low, interval.high}; }

  void add_run(const char* key, const LawFit& fit, RunSize run) {
    json[key] = {{"parameters", run.parameters},
                 {"tokens", run.tokens},
                 {"loss", fit.law.loss(run)},
                 {"loss_interval", ends_of(fit.forecast(run))},
                 {"flops", fit.flops_factor * run.parameters * run.tokens}};
  }

  void add_plan(const TimedPlan& plan, double tokens, const std::string& basis) {
    const auto [data, pipeline, tensor] = plan.settings.layout;
    const double seconds =
        plan.time.seconds() * tokens / static_cast<double>(plan.settings.train.batch_tokens);
    lines.push_back(
        fmt::format("On data {} x pipeline {} x tensor {} its steps are forecast to take {} ({}).", data,
                    pipeline, tensor, duration(seconds), basis));
    json["next"].update({{"data", data}, {"pipeline", pipeline}, {"tensor", tensor}, {"seconds", seconds}});
  }
};

RunSize add_next_run(FitAnswer& answer, const SizeStudy& study, const FitRequest& request, double flops,
                     const World& world) {
  const auto& fit = std::get<LawFit>(study.fit);
  const RunChooser chooser(study, request.data);
  TargetCluster target(request.target, world);
  const NextRun run = request.hours   ? chooser.for_hardware(target, *request.hours)
                      : request.width ? chooser.with(*request.width, *request.tokens)
                                      : chooser.for_flops(flops);
  answer.add_run("next", fit, run.size);
  answer.lines.push_back(words_on_a_run(fit, run.size));
  if (chooser.needs_tuning(run))
    answer.cautions.emplace_back(
        "That run keeps a narrower one's learning rate, which may be too high for it without "
        "model.parametrization mup.");
  const Hardware hardware = run.plan ? target.environment({}).hardware : Hardware();
  if (run.plan) answer.add_plan(*run.plan, run.size.tokens, target.basis(hardware));
  answer.json["next"]["command"] =
      answer.lines.emplace_back(chooser.command_for(run, hardware, request.hours.value_or(0)));
  return run.size;
}

}  // namespace

int fit_command(Arguments arguments, const World& world) {
  if (world.size() > 1) throw SharedError("fit is one process's work; run it without a launcher", true);
  const FitRequest request = read_fit_request(arguments);
  const bool reads_runs =
      std::ranges::all_of(request.paths, [](const fs::path& path) { return fs::is_directory(path); });
  const Experiment experiment = reads_runs ? read_experiment(request.paths) : Experiment();
  const SizeStudy study = reads_runs ? study_of_runs(request, experiment) : study_of_tables(request);
  if (const auto* why_not = std::get_if<std::string>(&study.fit))
    throw InputError("the runs cannot carry a fit: {}", *why_not);
  const auto& fit = std::get<LawFit>(study.fit);
  if (!fit.law.has_tokens() && (request.flops || request.hours || request.width))
    throw InputError("the runs do not show what tokens are worth; train each size on three budgets or more");

  FitAnswer answer(study);
  const double flops = request.flops.value_or(usual_reach * fit.most_flops());
  answer.lines.emplace_back("");
  if (!request.hours && !request.width) answer.lines.push_back(words_on_the_optimum(fit, flops));
  if (fit.law.has_tokens()) {
    const RunSize run = reads_runs ? add_next_run(answer, study, request, flops, world) : fit.optimal(flops);
    answer.add_run(
        "optimal", fit,
        request.hours || request.width ? fit.law.optimal(run.parameters * run.tokens) : fit.optimal(flops));
    std::ranges::copy(study.cautions_on(run), std::back_inserter(answer.cautions));
  }
  answer.json["cautions"] = answer.cautions;
  if (request.json)
    fmt::print("{}\n", answer.json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  for (const std::string& line : request.json ? std::vector<std::string>() : answer.lines)
    fmt::print("{}\n", line);
  for (const std::string& caution : answer.cautions) warn("{}", caution);
  return exit_status::done;
}

}  // namespace heddle
