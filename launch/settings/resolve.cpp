#include "launch/settings/resolve.hpp"

#include <fmt/ranges.h>

#include "launch/settings/machine.hpp"
#include "model/stage.hpp"

namespace heddle {

namespace {

/// Micro-batches for each stage, so that filling and draining the pipeline is a small part of a step.
constexpr int64_t micro_batches_per_stage = 4;
constexpr int64_t least_useful_micro_batch = 256;

Settings parse(const Choices& choices) {
  Settings settings;
  for (const auto& [key, value] : choices) {
    if (value != automatic) find_setting(key).parse(settings, value);
  }
  return settings;
}

bool is_open(const Choices& choices, const std::string& key) {
  return !choices.contains(key) || choices.at(key) == automatic;
}

int64_t micro_batch_tokens(const RunSettings& run, const Preferences& preferences) {
  if (run.layout.pipeline == 1) return preferences.micro_batch_tokens;
  const int64_t filling =
      run.train.batch_tokens / run.layout.data / (micro_batches_per_stage * run.layout.pipeline);
  return std::min(std::max(filling, least_useful_micro_batch), preferences.micro_batch_tokens);
}

void check_layout(const RunSettings& run, int ranks) {
  const auto [data, pipeline, tensor] = run.layout;
  const int64_t needed = int64_t{data} * pipeline * tensor;
  if (needed != ranks) {
    throw InputError(
        "parallel.data {} x parallel.pipeline {} x parallel.tensor {} is {} ranks, but the job has {}; "
        "change the layout, or start it with mpirun -np {}",
        data, pipeline, tensor, needed, ranks, needed);
  }
  const ModelConfig& model = run.model;
  for (const auto& [count, what] :
       {std::pair(model.heads, "model.heads"), std::pair(model.d_ff, "model.d-ff"),
        std::pair(model.vocabulary, "the vocabulary")}) {
    if (tensor > count) {
      throw InputError("parallel.tensor is {}, but {} is {}, and each rank needs at least one", tensor, what,
                       count);
    }
  }
  if (pipeline > block_count(model)) {
    throw InputError(
        "parallel.pipeline is {}, but the model has only {} blocks: the embedding, the layers and the loss",
        pipeline, block_count(model));
  }
}

}  // namespace

Choices inherit(Choices given, Choices from_run, const Record& earlier, int ranks) {
  from_run.merge(earlier.requested());
  const Layout layout = parse(earlier.values).run.layout;
  const bool same_ranks = layout.data * layout.pipeline * layout.tensor == ranks;
  const auto is_axis = [](const std::string& key) {
    return key == "parallel.data" || key == "parallel.tensor" || key == "parallel.pipeline";
  };
  // The axes make sense only together: one that changes sets the others free.
  const bool new_layout = std::ranges::any_of(given, [&](const auto& choice) {
    return is_axis(choice.first) && choice.second != earlier.values.at(choice.first);
  });
  for (const auto& [key, value] : from_run) {
    const bool stale =
        find_setting(key).role == Setting::Role::placement && (!same_ranks || (new_layout && is_axis(key)));
    if (!stale) given.try_emplace(key, value);
  }
  return given;
}

std::optional<DeviceKind> wanted_device(const Choices& choices) {
  return is_open(choices, "machine.device") ? std::nullopt : std::optional(parse(choices).device);
}

Resolved resolve(const Choices& choices, const Situation& situation) {
  Resolved resolved{parse(choices)};
  Settings& settings = resolved.settings;
  RunSettings& run = settings.run;
  ModelConfig& model = run.model;
  const auto choose = [&](const std::string& key, auto& field, auto value) {
    if (!is_open(choices, key)) return;
    field = value;
    resolved.record.chosen.insert(key);
  };

  if (model.d_model % model.heads != 0 && (is_open(choices, "model.d-k") || is_open(choices, "model.d-v"))) {
    throw InputError(
        "model.d-model {} is no multiple of model.heads {}; change one, or set model.d-k and model.d-v",
        model.d_model, model.heads);
  }
  model.vocabulary = situation.vocabulary;
  choose("model.encoder-layers", model.encoder_layers, settings.layers);
  choose("model.decoder-layers", model.decoder_layers, settings.layers);
  choose("model.d-k", model.d_k, model.d_model / model.heads);
  choose("model.d-v", model.d_v, model.d_model / model.heads);
  choose("parallel.data", run.layout.data,
         std::max(1, situation.ranks / run.layout.pipeline / run.layout.tensor));
  choose("train.micro-batch-tokens", run.train.micro_batch_tokens,
         micro_batch_tokens(run, situation.preferences));
  choose("train.precision", run.train.precision, situation.preferences.precision);
  choose("train.learning-rate", run.train.learning_rate, paper_peak_rate(model.d_model, run.train.warmup));
  choose("machine.device", settings.device, situation.device);
  choose("machine.threads", settings.threads, situation.threads);
  check_layout(run, situation.ranks);

  for (const Setting& setting : setting_table()) resolved.record.values[setting.key] = setting.show(settings);
  return resolved;
}

std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed) {
  std::vector<std::string> shape;
  std::vector<std::string> result;
  bool needs_leave = false;
  for (const auto& [key, before] : earlier.values) {
    if (now.values.at(key) == before) continue;
    const std::string change = fmt::format("{} was {} and is now {}", key, before, now.values.at(key));
    const Setting::Role role = find_setting(key).role;
    if (role == Setting::Role::shape) shape.push_back(change);
    if (role != Setting::Role::result) continue;
    result.push_back(change);
    // An automatic precision follows the hardware.
    needs_leave |= key != "train.precision" || !now.chosen.contains(key);
  }
  if (!shape.empty()) {
    throw InputError("the run holds a model of another shape: {}; choose another --out",
                     fmt::join(shape, ", "));
  }
  if (needs_leave && !allowed) {
    throw InputError(
        "resuming would change the run's result: {}; add --allow-changes, or choose another --out",
        fmt::join(result, ", "));
  }
  return result;
}

void check_agreement(std::span<const std::string> records) {
  const auto values_of_rank = [&](size_t rank) {
    return from_ini(records[rank], "a rank's settings").values;
  };
  const Choices first = values_of_rank(0);
  for (size_t rank = 1; rank < records.size(); ++rank) {
    if (records[rank] == records[0]) continue;
    for (const auto& [key, value] : values_of_rank(rank)) {
      if (key == "machine.threads" || value == first.at(key)) continue;
      throw InputError("{} is {} on rank 0 but {} on rank {}; all ranks need the same settings", key,
                       first.at(key), value, rank);
    }
  }
}

}  // namespace heddle
