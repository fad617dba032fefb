#include "launch/fit/next_run.hpp"

#include <fmt/ranges.h>

#include "launch/settings/config_file.hpp"
#include "launch/settings/ladder.hpp"
#include "launch/settings/machine.hpp"
#include "launch/slurm/batch_script.hpp"

namespace heddle {

namespace {

/// As a share of the run.
constexpr double longest_warmup = 0.1;

bool belongs_to_the_hardware(const Setting& setting) {
  return setting.role == SettingRole::placement || setting.key == "machine.memory";
}

}  // namespace

RunChooser::RunChooser(const SizeStudy& study, std::vector<fs::path> data)
    : fit_(std::get<LawFit>(study.fit)), largest_(study.largest()->folder), data_(std::move(data)) {
  const ConfigFile config = read_config(largest_.config_file());
  settings_ = config.requested();
  const RunSettings settings = config.settings();
  model_ = settings.model;
  batch_tokens_ = static_cast<double>(settings.train.batch_tokens);
  warmup_per_parameter_ = settings.warmup_per_parameter;
  model_.vocabulary = study.largest()->data.vocabulary;
}

double RunChooser::parameters_at(int64_t width) const {
  ModelConfig model = model_;
  const Overrides sizes = at_width(model_, width);
  for (const Field<ModelConfig>& flag : model_flags()) {
    if (sizes.contains(flag.key)) flag.parse(model, sizes.at(flag.key));
  }
  return static_cast<double>(ParameterCounts(model).with_output());
}

NextRun RunChooser::with(int64_t width, double tokens) const {
  const std::string budget = fmt::format("{:.3g}", std::round(tokens));
  NextRun run{{parameters_at(width), std::stod(budget)}, at_width(model_, width)};
  run.changes["train.tokens"] = budget;
  if (const double most = longest_warmup * run.size.tokens / run.size.parameters;
      warmup_per_parameter_ > most)
    run.changes["train.warmup-per-parameter"] = fmt::format("{:.2g}", most);
  for (const auto& [key, value] : settings_) {
    const bool is_stale = belongs_to_the_hardware(find_setting(key)) || key == "train.decay-steps";
    if (is_stale && value != automatic) run.changes[key] = automatic;
  }
  return run;
}

/// The loss has one minimum, so the search ends soon after it rises.
std::optional<NextRun> RunChooser::best_width(
    const std::function<std::optional<NextRun>(int64_t)>& run_at) const {
  const int64_t step = width_step(model_);
  const double growth =
      static_cast<double>(std::max(model_.d_ff, model_.d_model)) / static_cast<double>(model_.d_model);
  std::optional<NextRun> best;
  int misses = 0;
  for (int64_t width = step; misses < 3 && growth * static_cast<double>(width) <= ModelConfig::most_width;
       width = round_up(width + 1 + width / 8, step)) {
    const std::optional<NextRun> run = run_at(width);
    const bool is_better = run && (!best || fit_.law.loss(run->size) < fit_.law.loss(best->size));
    if (is_better) best = run;
    misses = is_better ? 0 : misses + 1;
  }
  return best;
}

NextRun RunChooser::for_flops(double flops) const {
  const std::optional<NextRun> best = best_width([&](int64_t width) -> std::optional<NextRun> {
    const double tokens = flops / fit_.flops_factor / parameters_at(width);
    return tokens < batch_tokens_ ? std::nullopt : std::optional(with(width, std::min(tokens, 1e30)));
  });
  if (!best) throw InputError("{:.3g} FLOPs are too few for one step of the narrowest model", flops);
  return *best;
}

NextRun RunChooser::for_hardware(TargetCluster& target, double hours) const {
  Mixture data(data_.empty() ? largest_.read_data_paths() : data_);
  const std::optional<NextRun> best = best_width([&](int64_t width) -> std::optional<NextRun> {
    const Overrides overrides = over({{"train.steps", "1000000"}}, over(with(width, 1).changes, settings_));
    Environment environment = target.environment(overrides);
    const RunSettings settings = resolve(overrides, &data, environment);
    const TimedPlan plan = rank_plans(possible_plans(settings, environment), environment.workload,
                                      target.cluster(settings, environment))
                               .front();
    // A batch falls half a sequence short on average.
    const double batch =
        std::max(static_cast<double>(settings.train.batch_tokens) - environment.workload.target_tokens / 2,
                 environment.workload.target_tokens);
    const double steps = std::floor(3600 * hours / plan.time.seconds());
    if (!plan.memory.fits || steps < 1) return std::nullopt;
    NextRun run = with(width, steps * batch);
    run.plan = plan;
    return run;
  });
  if (!best)
    throw InputError(
        "not even the narrowest model fits on that hardware and takes a step in that time; give more --ranks "
        "or --hours");
  return *best;
}

bool RunChooser::needs_tuning(const NextRun& run) const {
  return !model_.is_mup() && !is_unset(settings_, "train.learning-rate") &&
         std::stoll(run.changes.at("model.d-model")) > model_.d_model;
}

std::string RunChooser::command_for(const NextRun& run, const Hardware& hardware, double hours) const {
  std::string train = "train --config " + shell_word(largest_.config_file());
  for (const fs::path& data : data_) train += " --data " + shell_word(data);
  if (data_.empty()) train += " --data DATA";
  train += " --out RUN";
  const std::string layout = run.plan ? ' ' + flags_for(run.plan->settings) : "";
  for (const auto& [key, value] : run.changes) {
    if (layout.find(" --" + key + ' ') == std::string::npos) train += fmt::format(" --{} {}", key, value);
  }
  train += layout;
  const int ranks = run.plan ? run.plan->settings.layout.ranks() : 1;
  if (ranks == 1) return "heddle " + train;
  if (ranks <= hardware.ranks_per_host) return fmt::format("mpirun -np {} heddle {}", ranks, train);
  // A tenth more, for the start, validations and saves.
  return fmt::format("heddle submit --nodes {} --{}-per-node {} --time {:.0f}m -- {}",
                     divide_up(ranks, hardware.ranks_per_host),
                     hardware.device == DeviceKind::cuda ? "gpus" : "ranks", hardware.ranks_per_host,
                     std::ceil(66 * hours + 5), train);
}

}  // namespace heddle
