#include "launch/settings/resuming.hpp"

#include <fmt/ranges.h>

namespace heddle {

namespace {

/// The settings of this role whose values are not those of `before`, each with a description.
std::map<std::string, std::string> changes_in(SettingRole role, const Settings& before, const Record& now) {
  std::map<std::string, std::string> changes;
  for (const auto& [key, value] : now.values) {
    const Setting& setting = find_setting(key);
    if (setting.role != role || value == setting.show(before)) continue;
    changes[key] = fmt::format("{} was {} and is now {}", key, setting.show(before), value);
  }
  return changes;
}

constexpr const char* decay_key = "train.decay-steps";

/// Whether heddle chose an end for the rate's fall that no step can have felt, since it lay in the warm-up.
bool decay_is_unsettled(const Record& earlier) {
  const TrainSettings train = settings_of(earlier.values).run.train;
  return earlier.chosen.contains(decay_key) && train.lr.decay_steps <= train.lr.warmup;
}

bool lowers_the_budget(const Overrides& given, const Record& earlier) {
  const Overrides before = earlier.completed();
  return std::ranges::any_of(budgets_in(given), [&](const std::string& key) {
    return std::stod(given.at(key)) < std::stod(before.at(key));
  });
}

}  // namespace

Overrides inherit(Overrides given, Overrides from_run, const Record& earlier, int ranks) {
  from_run = over(from_run, earlier.requested());
  const Settings before = settings_of(earlier.values);
  const std::vector<std::string> axes{"parallel.data", "parallel.tensor", "parallel.pipeline"};
  const auto changes = [&](const std::string& key) {
    return given.contains(key) && given.at(key) != find_setting(key).show(before);
  };
  // The axes make sense only together: one that changes sets the others free, and the way through the stages.
  const Settings now = settings_of(given);
  const bool new_layout = std::ranges::any_of(axes, changes) ||
                          (now.automatic_layout && !before.automatic_layout) ||
                          (now.fitted_layout && !before.fitted_layout);
  const bool new_chunks =
      changes("parallel.chunks") || (changes("parallel.schedule") && before.run.pipeline.chunks > 1);
  const auto is_stale = [&](const std::string& key) {
    if (find_setting(key).role != SettingRole::placement) return false;
    if (before.run.layout.ranks() != ranks) return true;
    if (std::ranges::count(axes, key) > 0) return new_layout;
    if (key == "parallel.schedule") return new_layout || new_chunks || changes("train.recompute");
    return (key == "parallel.chunks" || key == "parallel.cuts") && (new_layout || new_chunks);
  };
  std::erase_if(from_run, [&](const auto& choice) { return is_stale(choice.first); });
  given = over(given, from_run);
  // A run that is cut short keeps its schedule. One that is made longer needs another, which is a change.
  if (is_open(given, decay_key) && earlier.chosen.contains(decay_key) && !decay_is_unsettled(earlier) &&
      lowers_the_budget(given, earlier))
    given[decay_key] = earlier.values.at(decay_key);
  return given;
}

Overrides inherit_model(Overrides given, const ModelConfig& model) {
  Overrides from_model;
  for (const auto& [key, value] :
       record_of({{model}, model.layers(model.has_source() ? Side::source : Side::target)}).values) {
    const bool follows_layers = key.ends_with("-layers") && given.contains("model.layers");
    const bool is_lacking = key.ends_with("-layers") && value == "0";
    if (key.starts_with("model.") && !is_lacking && is_open(given, key) && !follows_layers)
      from_model[key] = value;
  }
  from_model.merge(given);
  return from_model;
}

void check_shape(const ModelConfig& model, const Record& now, const std::string& path,
                 const std::string& remedy) {
  std::vector<std::string> changes;
  for (const auto& [key, change] : changes_in(SettingRole::shape, {{model}}, now)) changes.push_back(change);
  if (changes.empty()) return;
  throw InputError("{} holds a model of another shape: {}; {}", path, fmt::join(changes, ", "), remedy);
}

std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed) {
  std::vector<std::string> result;
  bool needs_leave = false;
  // A setting that the run did not record had its default.
  for (const auto& [key, change] : changes_in(SettingRole::result, settings_of(earlier.values), now)) {
    if (key == decay_key && decay_is_unsettled(earlier)) continue;
    result.push_back(change);
    // An automatic precision follows the hardware.
    needs_leave |= key != "train.precision" || !now.chosen.contains(key);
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
  const Overrides first = values_of_rank(0);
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
