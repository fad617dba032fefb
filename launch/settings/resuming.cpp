#include "launch/settings/resuming.hpp"

#include <fmt/ranges.h>

#include "trainer/step/objective.hpp"

namespace heddle {

namespace {

constexpr const char* decay_key = "train.decay-steps";
constexpr const char* warmup_key = "train.warmup";

std::string described(const SettingDifference& change) {
  return fmt::format("{} was {} and is now {}", change.key, change.first, change.second);
}

/// A run that is cut short keeps the end of its decay, unless it never left its warm-up, or can still move
/// its cool-down.
bool keeps_its_decay(const LrSettings& lr, int64_t step) {
  return lr.schedule == LrSchedule::wsd ? has_decayed(lr, step) : lr.decay_steps > lr.warmup;
}

bool lowers_the_budget(const Overrides& given, const ConfigFile& earlier) {
  const Overrides before = earlier.completed();
  return std::ranges::any_of(budgets_in(given), [&](const std::string& key) {
    return std::stod(given.at(key)) < std::stod(before.at(key));
  });
}

bool changes_the_budget(const Overrides& given, const ConfigFile& earlier) {
  const Overrides before = earlier.completed();
  return std::ranges::any_of(budgets_in(given),
                             [&](const std::string& key) { return given.at(key) != before.at(key); });
}

void check_same_optimizer(const RunSettings& before, const RunSettings& now) {
  if (before.train.optimizer.kind == now.train.optimizer.kind) return;
  const Setting& optimizer = find_setting("train.optimizer");
  throw InputError(
      "train.optimizer cannot change within a run: it was {} and is now {}; begin a new run from its "
      "weights with --init",
      optimizer.show(before), optimizer.show(now));
}

}  // namespace

Overrides inherit(Overrides given, Overrides from_run, const ConfigFile& earlier, int64_t step, int ranks) {
  from_run = over(from_run, earlier.requested());
  const RunSettings before = earlier.settings();
  const std::vector<std::string> axes{"parallel.data", "parallel.tensor", "parallel.pipeline"};
  const auto changes = [&](const std::string& key) {
    return given.contains(key) && given.at(key) != find_setting(key).show(before);
  };
  // The axes make sense only together. If one changes, neither they nor the pipeline's settings are
  // inherited.
  const RunSettings now = settings_of(given);
  const bool new_layout = std::ranges::any_of(axes, changes) ||
                          (now.measured_layout && !before.measured_layout) ||
                          (now.fitted_layout && !before.fitted_layout);
  const bool new_chunks =
      changes("parallel.chunks") || (changes("parallel.schedule") && before.pipeline.chunks > 1);
  const auto is_stale = [&](const std::string& key) {
    if (find_setting(key).role != SettingRole::placement) return false;
    if (before.layout.ranks() != ranks) return true;
    if (std::ranges::count(axes, key) > 0) return new_layout;
    if (key == "parallel.schedule") return new_layout || new_chunks || changes("train.recompute");
    return (key == "parallel.chunks" || key == "parallel.cuts") && (new_layout || new_chunks);
  };
  std::erase_if(from_run, [&](const auto& entry) { return is_stale(entry.first); });
  given = over(given, from_run);
  if (is_unset(given, decay_key) && earlier.chosen.contains(decay_key) &&
      keeps_its_decay(before.train.lr, step) && lowers_the_budget(given, earlier))
    given[decay_key] = earlier.values.at(decay_key);
  // A warm-up that followed the run's length stays as it has been.
  if (before.fine_tuning && is_unset(given, warmup_key) &&
      (changes_the_budget(given, earlier) || !earlier.chosen.contains(warmup_key)))
    given[warmup_key] = earlier.values.at(warmup_key);
  return given;
}

Overrides inherit_model(Overrides given, const ModelConfig& model) {
  const bool has_layers = given.contains("model.layers");
  given.emplace("model.layers",
                std::to_string(model.layers(model.has_source() ? Side::source : Side::target)));
  for (const Field<ModelConfig>& flag : model_flags()) {
    // A stack's depth follows a model.layers that is given, as does that of a stack which the model lacks.
    const bool follows_layers = flag.key.ends_with("coder-layers") && (has_layers || flag.show(model) == "0");
    if (is_unset(given, flag.key) && !follows_layers) given[flag.key] = flag.show(model);
  }
  return given;
}

void check_shape(const ModelConfig& stored, const ModelConfig& now, const std::string& path,
                 const std::string& remedy) {
  std::vector<std::string> changes;
  for (const SettingDifference& change : settings_that_differ(stored, now)) {
    if (change.role == SettingRole::shape) changes.push_back(described(change));
  }
  if (changes.empty()) return;
  throw InputError("{} holds a model of another shape: {}; {}", path, fmt::join(changes, ", "), remedy);
}

std::vector<std::string> check_changes(const ConfigFile& earlier, const RunSettings& now, int64_t step,
                                       bool allowed) {
  std::vector<std::string> changes;
  bool needs_permission = false;
  // A setting that the run did not record had its default.
  RunSettings before = earlier.settings();
  check_same_optimizer(before, now);
  const ModelKind kind = now.model.kind;
  if (objective_on_text(kind, before.train.objective) == objective_on_text(kind, now.train.objective))
    before.train.objective = now.train.objective;
  if (earlier.chosen.contains(decay_key) && !has_decayed(before.train.lr, step) &&
      !has_decayed(now.train.lr, step))
    before.train.lr.decay_steps = now.train.lr.decay_steps;
  for (const SettingDifference& change : fields_that_differ(setting_table(), before, now)) {
    if (change.role != SettingRole::result) continue;
    changes.push_back(described(change));
    // An automatic precision follows the hardware.
    needs_permission |= change.key != "train.precision" || !now.chosen.contains(change.key);
  }
  if (needs_permission && !allowed) {
    throw InputError(
        "resuming would change the run's result: {}; add --allow-changes, or choose another --out",
        fmt::join(changes, ", "));
  }
  return changes;
}

}  // namespace heddle
