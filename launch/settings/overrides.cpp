#include "launch/settings/overrides.hpp"

#include "launch/settings/machine.hpp"

namespace heddle {

std::string checked(const Setting& setting, const std::string& value) {
  if (setting.may_be_automatic && value == automatic) return value;
  RunSettings settings;
  setting.parse(settings, value);
  return setting.show(settings);
}

std::string default_of(const Setting& setting) {
  return setting.may_be_automatic ? std::string(automatic) : setting.show({});
}

bool is_unset(const Overrides& overrides, const std::string& key) {
  return !overrides.contains(key) || overrides.at(key) == automatic;
}

std::vector<std::string> budgets_in(const Overrides& overrides) {
  std::vector<std::string> keys;
  for (const Setting& setting : setting_table()) {
    if (setting.role != SettingRole::budget || !overrides.contains(setting.key)) continue;
    if (overrides.at(setting.key) != default_of(setting)) keys.push_back(setting.key);
  }
  return keys;
}

Overrides over(Overrides upper, Overrides lower) {
  const bool has_budget = !budgets_in(upper).empty();
  for (const Setting& setting : setting_table()) {
    if (has_budget && setting.role == SettingRole::budget) upper.emplace(setting.key, default_of(setting));
  }
  if (const auto rule = upper.find("train.warmup-per-parameter"); rule != upper.end() && rule->second != "0")
    upper.emplace("train.warmup", automatic);
  upper.merge(lower);
  return upper;
}

RunSettings settings_of(const Overrides& overrides) {
  RunSettings settings;
  for (const auto& [key, value] : overrides) {
    if (value != automatic) find_setting(key).parse(settings, value);
  }
  return settings;
}

Overrides values_of(const RunSettings& settings) {
  Overrides values;
  for (const Setting& setting : setting_table()) values[setting.key] = setting.show(settings);
  return values;
}

std::optional<DeviceKind> wanted_device(const Overrides& overrides, bool given_gpus) {
  const RunSettings settings = settings_of(overrides);
  const bool is_set = !is_unset(overrides, "machine.device");
  if (is_set ? settings.machine.device == DeviceKind::cuda : given_gpus) check_runs_on_gpus(settings.model);
  if (is_set) return settings.machine.device;
  return settings.model.is_recurrent() ? std::optional(DeviceKind::cpu) : std::nullopt;
}

}  // namespace heddle
