#include "model/exchange/family.hpp"

#include <fmt/ranges.h>

#include "parallel/core/messages.hpp"

namespace heddle {

std::vector<std::string> unsupported_settings(const Family& family, const ModelConfig& model) {
  ModelConfig fixed = family.fixes;
  fixed.d_k = fixed.d_v = model.d_model % model.heads == 0 ? model.d_model / model.heads : 0;
  std::vector<std::string> settings;
  for (const SettingDifference& setting : settings_that_differ(model, fixed)) {
    const std::string with_value = setting.key + ' ' + setting.first;
    if (family.carries.contains(setting.key) || family.carries.contains(with_value)) continue;
    settings.push_back(setting.first == "true" ? setting.key : with_value);
    if (setting.key == "model.d-k" || setting.key == "model.d-v")
      settings.back() += " (it needs d-model / heads)";
  }
  return settings;
}

Family family_for(const ModelConfig& model) {
  const std::vector<Family> families{marian_family(), gpt2_family(), bert_family()};
  const Family& nearest = *std::ranges::min_element(families, {}, [&](const Family& family) {
    return std::pair(family.fixes.kind != model.kind, unsupported_settings(family, model).size());
  });
  const std::vector<std::string> settings = unsupported_settings(nearest, model);
  if (settings.empty()) return nearest;
  throw InputError("a {} model has no way to express {}", nearest.name, fmt::join(settings, ", "));
}

std::string activation_name(const ModelConfig& model) {
  return nlohmann::json::parse(to_json_text(model)).at("activation");
}

}  // namespace heddle
