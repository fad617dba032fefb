#include "launch/settings/resolve.hpp"

#include <fmt/ranges.h>

#include "io/data/data_loader.hpp"
#include "launch/settings/fine_tuning.hpp"
#include "launch/settings/frozen_tensors.hpp"
#include "launch/settings/machine.hpp"
#include "model/blocks/model_chunk.hpp"
#include "trainer/planning/budget.hpp"
#include "trainer/planning/probe.hpp"
#include "trainer/step/epoch_length.hpp"
#include "trainer/step/objective.hpp"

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

Workload workload_of(const Mixture& mixture) {
  Workload workload{.target_tokens = 0, .source_ratio = mixture.source_ratio()};
  for (size_t i = 0; i < mixture.datasets().size(); ++i) {
    const Totals& totals = mixture.sampled_totals()[i];
    workload.target_tokens +=
        mixture.shares()[i] * static_cast<double>(totals.target_tokens) / static_cast<double>(totals.pairs);
  }
  if (mixture.datasets().size() == 1) workload.epoch_tokens = mixture.sampled_totals().front().target_tokens;
  workload.longest = mixture.longest();
  workload.stored_bytes = mixture.training_bytes();
  return workload;
}

/// Without position embeddings, a zero vector stays zero through all layers of a new decoder. Each norm then
/// multiplies its gradient by 1 / √epsilon, which overflows in a deep stack.
bool needs_a_start_token(const ModelConfig& model) {
  using enum Positions;
  return model.kind != ModelKind::encoder &&
         (model.positions == rotary || model.positions == relative || model.positions == none);
}

void resolve_head_sizes(RunSettings& settings) {
  ModelConfig& model = settings.model;
  const auto is_auto = [&](const char* key) { return settings.chosen.contains(key); };
  if (model.d_model % model.heads != 0 && (is_auto("model.d-k") || is_auto("model.d-v"))) {
    throw InputError(
        "model.d-model {} is no multiple of model.heads {}; change one, or set model.d-k and model.d-v",
        model.d_model, model.heads);
  }
  if (is_auto("model.d-k")) model.d_k = model.d_model / model.heads;
  if (is_auto("model.d-v")) model.d_v = model.d_model / model.heads;
}

void resolve_model(RunSettings& settings, const Environment& environment) {
  ModelConfig& model = settings.model;
  const auto is_auto = [&](const char* key) { return settings.chosen.contains(key); };
  if (!model.is_recurrent()) resolve_head_sizes(settings);
  model.vocabulary = environment.vocabulary;
  if (is_auto("model.encoder-layers")) model.encoder_layers = settings.layers;
  if (is_auto("model.decoder-layers")) model.decoder_layers = settings.layers;
  // A stack that the kind lacks has no layers, whatever a config says.
  if (model.kind == ModelKind::decoder) model.encoder_layers = 0;
  if (model.kind == ModelKind::encoder) model.decoder_layers = 0;
  if (model.start_token == ModelConfig::eos_as_start) model.start_token = environment.eos;
  check_model(model);
}

bool follows_fine_tuning(const RunSettings& settings, const char* key) {
  return settings.fine_tuning && settings.chosen.contains(key);
}

void resolve_batch(RunSettings& settings, Workload& workload, const Mixture* data) {
  if (follows_fine_tuning(settings, "train.batch-tokens"))
    settings.train.batch_tokens = fine_tuning_batch_tokens(workload, data);
  if (data != nullptr) workload.window_bytes = DataLoader::memory(*data, settings.train.batch_tokens);
}

void resolve_steps(RunSettings& settings, const Environment& environment, const Mixture* data) {
  if (!settings.budget) return;
  // The epochs of a small dataset are counted pair by pair.
  const DataReaders alone{.holds_in_memory =
                              settings.budget.epochs > 0 && environment.workload.stored_bytes < 1 << 28};
  const double steps =
      environment.steps_in_budget > 0
          ? static_cast<double>(environment.steps_in_budget)
          : steps_within(settings.budget, settings, environment.workload,
                         data != nullptr ? data->data_sources(alone) : std::vector<DataSource>());
  if (steps > TrainSettings::most_steps) {
    throw InputError(
        "train.{} would take {:.3g} steps, and {} is the most; lower it, or raise train.batch-tokens",
        settings.budget.tokens > 0  ? "tokens"
        : settings.budget.flops > 0 ? "flops"
                                    : "epochs",
        steps, TrainSettings::most_steps);
  }
  settings.train.steps = std::llround(steps);
}

/// Epochs differ by a few steps. Rounding up keeps the last regular validation from coming just before the
/// end.
void resolve_validation_interval(RunSettings& settings, const Workload& workload, const Mixture* data) {
  if (!follows_fine_tuning(settings, "valid.every") || data == nullptr) return;
  const double epoch = settings.budget.epochs >= 1
                           ? static_cast<double>(settings.train.steps) / settings.budget.epochs
                           : steps_in_an_epoch(*data, settings.train.batch_tokens, workload);
  settings.valid_every = std::min<int64_t>(std::llround(std::ceil(epoch)), TrainSettings::most_steps);
}

void resolve_learning_rate(RunSettings& settings) {
  LrSettings& lr = settings.train.lr;
  if (follows_fine_tuning(settings, "train.warmup"))
    lr.warmup = fine_tuning_warmup(lr.decay_steps > 0 ? lr.decay_steps : settings.train.steps);
  if (settings.warmup_per_parameter > 0 && settings.chosen.contains("train.warmup")) {
    const double tokens =
        settings.warmup_per_parameter * static_cast<double>(ParameterCounts(settings.model).with_output());
    lr.warmup = std::llround(std::clamp<double>(tokens / static_cast<double>(settings.train.batch_tokens), 1,
                                                TrainSettings::most_steps));
  }
  if (settings.chosen.contains("train.learning-rate")) {
    lr.peak = settings.fine_tuning ? fine_tuning_peak_lr(settings.model)
                                   : paper_peak_lr(settings.model.reference_d_model(), lr.warmup);
  }
  if (lr.schedule == LrSchedule::inverse_sqrt) return;
  if (settings.chosen.contains("train.decay-steps")) {
    lr.decay_steps = settings.train.steps;
  } else if (lr.decay_steps <= lr.warmup) {
    throw InputError(
        "train.decay-steps is {}, but the learning rate decays only after train.warmup, {}; raise one or "
        "lower the other",
        lr.decay_steps, lr.warmup);
  }
}

void resolve_machine(RunSettings& settings, Environment& environment) {
  MachineSettings& machine = settings.machine;
  Hardware& hardware = environment.hardware;
  if (settings.chosen.contains("train.precision")) settings.train.precision = hardware.traits.precision;
  if (settings.chosen.contains("machine.device")) machine.device = hardware.device;
  if (settings.chosen.contains("machine.threads")) machine.threads = environment.threads;
  if (settings.chosen.contains("machine.memory")) {
    machine.memory = static_cast<double>(divide_up(hardware.bytes_per_rank, 1'000'000)) / 1000;
  } else {
    hardware.bytes_per_rank = std::llround(machine.memory * 1e9);
    hardware.ranks_per_memory = 1;
  }
  // On a CPU, one reader keeps up with the steps, which need the cores.
  if (hardware.device == DeviceKind::cuda)
    environment.workload.readers = std::min(machine.threads, most_readers);
}

AutoSettings left_to_the_planner(const RunSettings& settings) {
  const std::set<std::string>& chosen = settings.chosen;
  return {.data = chosen.contains("parallel.data"),
          .tensor = chosen.contains("parallel.tensor"),
          .pipeline = chosen.contains("parallel.pipeline"),
          .schedule = chosen.contains("parallel.schedule"),
          .chunks = chosen.contains("parallel.chunks"),
          .cuts = chosen.contains("parallel.cuts"),
          .micro_batch = chosen.contains("train.micro-batch-tokens"),
          .recompute = chosen.contains("train.recompute"),
          .zero = chosen.contains("parallel.zero")};
}

std::string advice_to_fit(const RunSettings& settings, const Environment& environment) {
  const auto other = nearest_that_fits(settings, environment.workload, environment.hardware);
  if (!other) return "no layout of up to 1,024 such ranks would hold it, so make the model smaller";
  const int ranks = other->settings.layout.ranks();
  std::string advice =
      fmt::format("{}it would fit, in {:.2f} GB, with {}",
                  ranks == environment.ranks ? "" : fmt::format("on {} ranks with as much each ", ranks),
                  gigabytes(other->memory.reserved), flags_for(other->settings));
  for (const char* key :
       {"parallel.schedule", "parallel.chunks", "parallel.cuts", "train.recompute", "parallel.zero"}) {
    if (!settings.chosen.contains(key) && advice.find(key) == std::string::npos)
      advice += fmt::format(" --{} auto", key);
  }
  return advice;
}

}  // namespace

RunSettings resolve(const Overrides& overrides, Mixture* data, Environment& environment) {
  RunSettings settings = settings_of(overrides);
  for (const Setting& setting : setting_table()) {
    if (setting.may_be_automatic && is_unset(overrides, setting.key)) settings.chosen.insert(setting.key);
  }
  if (const std::vector<std::string> budgets = budgets_in(overrides); budgets.size() > 1) {
    throw InputError("{} each say how long the run is; give one of them", fmt::join(budgets, " and "));
  }
  if (data != nullptr) {
    data->set_weights(settings.data.weights);
    data->set_sampling(settings.data.fraction, settings.data.split_probability,
                       example_builder_for(settings.model, settings.train.objective, *data),
                       pair_builder_for(settings.model, *data), environment.sampled_totals);
    settings.model = with_head_for(settings.model, *data);
    check_metric(settings, *data);
    environment.workload = workload_of(*data);
    environment.vocabulary = data->vocabulary().size();
    environment.eos = data->vocabulary().eos();
  }
  if (!settings.model.has_source()) environment.workload.source_ratio = 0;
  if (is_unset(overrides, "model.start-token") && needs_a_start_token(settings.model))
    settings.model.start_token = ModelConfig::eos_as_start;
  resolve_model(settings, environment);
  check_frozen(settings);
  if (settings.train.r_drop > 0 && !settings.model.has_dropout())
    throw InputError(
        "train.r-drop compares two dropout masks, but the model has no dropout; raise model.dropout");
  resolve_machine(settings, environment);
  resolve_batch(settings, environment.workload, data);
  resolve_steps(settings, environment, data);
  resolve_validation_interval(settings, environment.workload, data);
  resolve_learning_rate(settings);
  const bool has_pairs = data == nullptr || std::ranges::any_of(data->datasets(), &Dataset::is_parallel);
  const bool wants_bleu = settings.valid_bleu || settings.valid_metric != Metric::loss;
  settings.valid_bleu = wants_bleu && has_pairs && settings.model.has_source();
  settings.pipeline.cuts = blocks_named(settings.pipeline.cut_names, settings.model);
  return settings;
}

RunSettings resolve_together(const World& world, const Overrides& overrides, Mixture& data,
                             Environment& environment) {
  try {
    if (Environment own = environment; world.leads() && world.size() > 1) {
      const RunSettings settings = resolve(overrides, &data, own);
      environment.sampled_totals.assign(data.sampled_totals().begin(), data.sampled_totals().end());
      environment.steps_in_budget = settings.budget ? settings.train.steps : 0;
    }
  } catch (const Error&) {
    environment.sampled_totals.clear();  // Each rank then comes to the error by itself.
  }
  environment.sampled_totals = world.everyone().broadcast(environment.sampled_totals);
  environment.steps_in_budget = world.everyone().broadcast(std::vector{environment.steps_in_budget}).front();
  return world.together([&] { return resolve(overrides, &data, environment); });
}

ParallelPlan given_plan(const RunSettings& settings, const Environment& environment) {
  const AutoSettings is_auto = left_to_the_planner(settings);
  RunSettings filled = settings;
  filled.layout = layout_for_ranks(environment.ranks, settings.layout, is_auto.data);
  if (const auto error = layout_error(filled, is_auto)) throw InputError("{}", *error);
  return plan_layout(filled, is_auto, environment.workload, environment.hardware);
}

std::vector<ParallelPlan> possible_plans(const RunSettings& settings, const Environment& environment) {
  const AutoSettings is_auto = left_to_the_planner(settings);
  std::vector<ParallelPlan> plans =
      plan_all_layouts(settings, is_auto, environment.ranks, environment.workload, environment.hardware);
  if (const int on_a_node = environment.hardware.ranks_per_host;
      !settings.tensor_across_nodes && is_auto.tensor && environment.ranks > on_a_node)
    std::erase_if(plans,
                  [&](const ParallelPlan& one) { return on_a_node % one.settings.layout.tensor != 0; });
  if (!plans.empty()) return plans;
  if (!is_auto.data && !is_auto.pipeline && !is_auto.tensor)
    layout_for_ranks(environment.ranks, settings.layout, false);
  std::optional<std::string> error = layout_error(settings, is_auto);
  if (const int least = settings.layout.ranks(); !error && least > environment.ranks)
    error = fmt::format("they take at least {} ranks, which plan takes as --ranks", least);
  throw InputError("no layout of {} rank{} suits both the model and the parallel settings that are given{}",
                   environment.ranks, environment.ranks > 1 ? "s" : "", error ? ": " + *error : "");
}

ParallelPlan fastest_plan(const RunSettings& settings, const Environment& environment,
                          const Cluster& cluster) {
  const std::vector<ParallelPlan> plans = possible_plans(settings, environment);
  if (plans.size() == 1) return plans.front();
  const TimedPlan best = rank_plans(plans, environment.workload, cluster).front();
  return {best.settings, best.memory};
}

ParallelPlan unmeasured_plan(const RunSettings& settings, const Environment& environment) {
  if (!settings.fitted_layout && !settings.measured_layout) return given_plan(settings, environment);
  return fastest_plan(settings, environment, typical_cluster(environment.hardware, settings));
}

ParallelPlan accept_plan(ParallelPlan plan, const Environment& environment) {
  if (!plan.memory.fits) {
    throw InputError(
        "the run does not fit: it needs {:.2f} GB for each rank, and machine.memory is {:.2f} GB; {}",
        gigabytes(plan.memory.reserved), gigabytes(environment.hardware.bytes_per_rank),
        advice_to_fit(plan.settings, environment));
  }
  PipelineSettings& pipeline = plan.settings.pipeline;
  pipeline.cut_names.clear();
  for (const int64_t cut : pipeline.cuts) pipeline.cut_names.push_back(block_name(plan.settings.model, cut));
  return plan;
}

std::string flags_for(const RunSettings& settings) {
  std::vector<std::string> keys{"parallel.data", "parallel.pipeline", "parallel.tensor"};
  if (settings.layout.pipeline > 1) keys.emplace_back("parallel.schedule");
  if (shards_weights(settings)) keys.emplace_back("parallel.zero");
  keys.emplace_back("train.micro-batch-tokens");
  if (settings.train.recompute) keys.emplace_back("train.recompute");
  for (std::string& key : keys) key = fmt::format("--{} {}", key, find_setting(key).show(settings));
  return fmt::format("{}", fmt::join(keys, " "));
}

}  // namespace heddle
