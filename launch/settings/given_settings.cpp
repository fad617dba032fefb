#include "launch/settings/given_settings.hpp"

#include "launch/settings/config_file.hpp"
#include "launch/settings/ini.hpp"
#include "launch/settings/machine.hpp"

namespace heddle {

namespace {

GivenSettings as_shipped(Overrides values) {
  GivenSettings given{std::move(values)};
  for (const auto& [key, value] : given.values) given.shipped.insert(key);
  return given;
}

}  // namespace

GivenSettings GivenSettings::of_config(const std::string& name) {
  return of_config(name, read_config(name).requested());
}

GivenSettings GivenSettings::of_config(const std::string& name, const Overrides& values) {
  return names_a_file(name) ? GivenSettings{values} : as_shipped(values);
}

Overrides GivenSettings::for_a_new_model() const {
  if (!shipped.contains("model.kv-heads")) return values;
  ModelConfig model = settings_of(values).model;
  while (model.heads % model.key_heads() != 0) --model.kv_heads;
  return over(Overrides{{"model.kv-heads", find_setting("model.kv-heads").show({model})}}, values);
}

Overrides GivenSettings::for_a_trained_model() const {
  Overrides kept = values;
  for (const std::string& key : shipped) {
    if (key.starts_with("model.") && key != "model.dropout" && key != "model.attention-dropout")
      kept.erase(key);
  }
  return kept;
}

Overrides GivenSettings::for_an_earlier_run() const {
  Overrides kept = values;
  for (const std::string& key : shipped) kept.erase(key);
  return kept;
}

std::vector<std::string> GivenSettings::unused_in(const RunSettings& settings) const {
  const Overrides asked = for_a_new_model();
  std::vector<std::string> keys;
  for (const std::string& key : shipped) {
    const Setting& setting = find_setting(key);
    const std::string& value = asked.at(key);
    const bool left_open = value == automatic || key == "model.init" ||
                           (key == "model.start-token" && value == "eos") ||
                           (setting.role == SettingRole::budget && value == default_of(setting));
    if (!left_open && value != setting.show(settings)) keys.push_back(key);
  }
  return keys;
}

GivenSettings over(const GivenSettings& upper, const GivenSettings& lower) {
  GivenSettings both{over(upper.values, lower.values)};
  const std::vector<std::string> budgets = budgets_in(upper.values);
  for (const auto& [key, value] : both.values) {
    // A budget that is replaced goes with the one that replaces it.
    const bool replaced = !budgets.empty() && find_setting(key).role == SettingRole::budget;
    const bool is_shipped = upper.values.contains(key) ? upper.shipped.contains(key)
                            : replaced                 ? upper.shipped.contains(budgets.front())
                                                       : lower.shipped.contains(key);
    if (is_shipped) both.shipped.insert(key);
  }
  return both;
}

GivenSettings with_fine_tuning_defaults(GivenSettings given, bool has_imported_tokenizer) {
  Overrides defaults = from_ini(shipped_configs().at("fine-tune"), "fine-tune").requested();
  const std::vector<std::string> budgets = budgets_in(given.values);
  if (budgets.empty()) {
    given.values.erase("train.epochs");
  } else if (budgets.front() != "train.epochs") {
    if (!given.shipped.empty()) return given;
    if (has_imported_tokenizer) return over(given, as_shipped(defaults));
    const Overrides usual = values_of({});
    defaults = {{"train.fine-tuning", "true"},
                {"train.warmup", std::string(automatic)},
                {"train.batch-tokens", usual.at("train.batch-tokens")},
                {"valid.every", usual.at("valid.every")}};
  }
  return over(given, as_shipped(defaults));
}

}  // namespace heddle
