#include "launch/settings/resolve.hpp"

#include <fmt/ranges.h>

#include "io/data/data_loader.hpp"
#include "launch/settings/machine.hpp"
#include "model/blocks/model_chunk.hpp"
#include "trainer/planning/advice.hpp"
#include "trainer/planning/probe.hpp"

namespace heddle {

namespace {

constexpr int most_readers = 8;

std::vector<int64_t> blocks_named(std::span<const std::string> names, const ModelConfig& model) {
  std::vector<int64_t> blocks;
  for (const std::string& name : names) {
    int64_t block = blocks.empty() ? 1 : blocks.back() + 1;
    while (block < block_count(model) && block_name(model, block) != name) ++block;
    if (block == block_count(model)) {
      std::vector<std::string> stacks;
      for (const Side side : {Side::source, Side::target}) {
        if (model.layers(side) > 0)
          stacks.push_back(fmt::format("{0}/0 to {0}/{1}", model.stack(side), model.layers(side) - 1));
      }
      throw InputError("parallel.cuts: '{}' is out of order, or not one of {} and loss", name,
                       fmt::join(stacks, ", "));
    }
    blocks.push_back(block);
  }
  return blocks;
}

/// What a model of this kind learns from the mixture's text in one language. Refuses data that does not suit
/// the run.
Task task_for(const RunSettings& run, const Mixture& mixture) {
  const ModelKind kind = run.model.kind;
  Task task;
  bool validates = false;
  for (const Dataset& dataset : mixture.datasets()) {
    const std::string folder = dataset.folder();
    if (!dataset.is_text() && !run.model.has_source()) {
      throw InputError(
          "model.kind {} learns from text in one language, but {} holds pairs; prepare the text with "
          "--train-text",
          name_of(kind), folder);
    }
    if (dataset.is_text() && !validates && run.valid_metric != Metric::loss) {
      throw InputError(
          "valid.metric judges translations, but {} holds text in one language; leave it at loss", folder);
    }
    validates |= !dataset.validation_names().empty();
    if (!dataset.is_text()) continue;
    using enum Task::Kind;
    task = {kind == ModelKind::decoder   ? next_token
            : kind == ModelKind::encoder ? masked_tokens
                                         : spans,
            hidden_share, dataset.vocabulary(), folder};
  }
  return task;
}

int64_t steps_of(const Settings& settings, const Environment& environment) {
  const double steps =
      steps_within(settings.budget, settings.run, environment.workload, environment.supplies);
  if (steps <= Settings::most_steps) return std::llround(steps);
  throw InputError(
      "train.{} would take {:.3g} steps, and {} is the most; lower it, or raise train.batch-tokens",
      settings.budget.tokens > 0 ? "tokens" : "flops", steps, Settings::most_steps);
}

InputError too_large(const Sketch& sketch, const ParallelPlan& arrangement) {
  const Environment& environment = sketch.environment;
  std::string advice = "no layout of up to 1,024 such ranks would hold it, so make the model smaller";
  if (const auto other =
          nearest_that_fits(arrangement.settings, environment.workload, environment.hardware)) {
    const int ranks = other->settings.layout.ranks();
    advice =
        fmt::format("{}it would fit, in {:.2f} GB, with {}",
                    ranks == environment.ranks ? "" : fmt::format("on {} ranks with as much each ", ranks),
                    gigabytes(other->memory.reserved), flags_for(other->settings));
    for (const char* key : {"parallel.schedule", "parallel.chunks", "parallel.cuts", "train.recompute"}) {
      if (!sketch.chosen.contains(key) && advice.find(key) == std::string::npos)
        advice += fmt::format(" --{} auto", key);
    }
  }
  return InputError(
      "the run does not fit: it needs {:.2f} GB for each rank, and machine.memory is {:.2f} GB; {}",
      gigabytes(arrangement.memory.reserved), gigabytes(environment.hardware.bytes_per_rank), advice);
}

}  // namespace

Environment environment_of(const Overrides& overrides, Mixture& mixture, Environment environment) {
  const Settings settings = settings_of(overrides);
  mixture.set_weights(settings.data_weights);
  mixture.set_sampling(settings.data_fraction, settings.split_pieces, task_for(settings.run, mixture));
  environment.has_pairs = !std::ranges::all_of(mixture.datasets(), &Dataset::is_text);
  if (settings.budget) environment.supplies = mixture.data_sources();
  Workload& workload = environment.workload = {.target_tokens = 0, .source_share = mixture.source_share()};
  for (size_t i = 0; i < mixture.datasets().size(); ++i) {
    const Totals& totals = mixture.sampled_totals()[i];
    workload.target_tokens +=
        mixture.shares()[i] * static_cast<double>(totals.target_tokens) / static_cast<double>(totals.pairs);
  }
  Totals all = mixture.training_totals();
  if (mixture.datasets().size() == 1) workload.epoch_tokens = mixture.sampled_totals().front().target_tokens;
  all.add(mixture.validation_totals());
  workload.longest = all.longest();
  workload.window_bytes = DataLoader::memory(mixture, settings.run.train.batch_tokens);
  environment.vocabulary = mixture.vocabulary().size();
  return environment;
}

Sketch::Sketch(const Overrides& overrides, Environment its_environment)
    : environment(std::move(its_environment)), settings(settings_of(overrides)) {
  RunSettings& run = settings.run;
  ModelConfig& model = run.model;
  Hardware& hardware = environment.hardware;
  for (const Setting& setting : setting_table()) {
    if (setting.may_be_automatic && is_open(overrides, setting.key)) chosen.insert(setting.key);
  }
  const auto choose = [&](const std::string& key, auto& field, auto value) {
    if (chosen.contains(key)) field = value;
  };

  if (const std::vector<std::string> budgets = budgets_in(overrides); budgets.size() > 1) {
    throw InputError("{} each say how long the run is; give one of them", fmt::join(budgets, " and "));
  }
  if (model.d_model % model.heads != 0 && (chosen.contains("model.d-k") || chosen.contains("model.d-v"))) {
    throw InputError(
        "model.d-model {} is no multiple of model.heads {}; change one, or set model.d-k and model.d-v",
        model.d_model, model.heads);
  }
  model.vocabulary = environment.vocabulary;
  choose("model.encoder-layers", model.encoder_layers, settings.layers);
  choose("model.decoder-layers", model.decoder_layers, settings.layers);
  // A stack that the kind lacks has no layers, whatever a config says.
  if (model.kind == ModelKind::decoder) model.encoder_layers = 0;
  if (model.kind == ModelKind::encoder) model.decoder_layers = 0;
  check_depths(model);
  if (!model.has_source()) environment.workload.source_share = 0;
  choose("model.d-k", model.d_k, model.d_model / model.heads);
  choose("model.d-v", model.d_v, model.d_model / model.heads);
  choose("train.precision", run.train.precision, hardware.preferences.precision);
  choose("train.learning-rate", run.train.lr.peak, paper_peak_rate(model.d_model, run.train.lr.warmup));
  if (settings.budget) run.train.steps = steps_of(settings, environment);
  if (run.train.lr.schedule != LrSchedule::inverse_sqrt) {
    choose("train.decay-steps", run.train.lr.decay_steps, run.train.steps);
    if (!chosen.contains("train.decay-steps") && run.train.lr.decay_steps <= run.train.lr.warmup) {
      throw InputError(
          "train.decay-steps is {}, but the rate falls only after train.warmup, {}; raise one or lower the "
          "other",
          run.train.lr.decay_steps, run.train.lr.warmup);
    }
  }
  choose("machine.device", settings.device, hardware.device);
  choose("machine.threads", settings.threads, environment.threads);
  choose("machine.memory", settings.memory,
         static_cast<double>(divide_up(hardware.bytes_per_rank, 1'000'000)) / 1000);
  if (!chosen.contains("machine.memory")) {
    hardware.bytes_per_rank = std::llround(settings.memory * 1e9);
    hardware.ranks_per_memory = 1;
  }
  // A CPU's own steps are slow beside reading, and need its cores.
  if (hardware.device == DeviceKind::cuda)
    environment.workload.readers = std::min(settings.threads, most_readers);
  if (run.valid_metric != Metric::loss) run.valid_bleu = true;
  if (!environment.has_pairs || !model.has_source()) run.valid_bleu = false;
  run.pipeline.cuts = blocks_named(settings.cuts, model);
  open = {.data = chosen.contains("parallel.data"),
          .tensor = chosen.contains("parallel.tensor"),
          .pipeline = chosen.contains("parallel.pipeline"),
          .schedule = chosen.contains("parallel.schedule"),
          .chunks = chosen.contains("parallel.chunks"),
          .cuts = chosen.contains("parallel.cuts"),
          .micro_batch = chosen.contains("train.micro-batch-tokens"),
          .recompute = chosen.contains("train.recompute")};
}

ParallelPlan Sketch::as_given() const {
  RunSettings run = settings.run;
  run.layout = filling(environment.ranks, run.layout, open.data);
  if (const auto flaw = flaw_in(run, open)) throw InputError("{}", *flaw);
  return arrange(run, open, environment.workload, environment.hardware);
}

std::vector<ParallelPlan> Sketch::all_layouts() const {
  std::vector<ParallelPlan> all =
      arrange_all(settings.run, open, environment.ranks, environment.workload, environment.hardware);
  if (!all.empty()) return all;
  if (!open.data && !open.pipeline && !open.tensor) filling(environment.ranks, settings.run.layout, false);
  const std::optional<std::string> flaw = flaw_in(settings.run, open);
  throw InputError("no layout of {} ranks suits both the model and the parallel settings that are given{}",
                   environment.ranks, flaw ? ": " + *flaw : "");
}

ParallelPlan Sketch::unmeasured() const {
  if (!settings.fitted_layout && !settings.automatic_layout) return as_given();
  const std::vector<ParallelPlan> all = all_layouts();
  if (all.size() == 1) return all.front();
  const Plan best =
      ranked(all, environment.workload, typical_cluster(environment.hardware, settings.run)).front();
  return {best.settings, best.memory};
}

Resolved resolve(const Sketch& sketch, const ParallelPlan& arrangement) {
  if (!arrangement.memory.fits) throw too_large(sketch, arrangement);
  Settings settings = sketch.settings;
  settings.run = arrangement.settings;
  settings.cuts.clear();
  for (const int64_t cut : settings.run.pipeline.cuts)
    settings.cuts.push_back(block_name(settings.run.model, cut));
  return {settings, record_of(settings, sketch.chosen), arrangement.memory};
}

std::string flags_for(const RunSettings& run) {
  std::vector<std::string> keys{"parallel.data", "parallel.pipeline", "parallel.tensor"};
  if (run.layout.pipeline > 1) keys.emplace_back("parallel.schedule");
  keys.emplace_back("train.micro-batch-tokens");
  if (run.train.recompute) keys.emplace_back("train.recompute");
  for (std::string& key : keys) key = fmt::format("--{} {}", key, find_setting(key).show({run}));
  return fmt::format("{}", fmt::join(keys, " "));
}

}  // namespace heddle
