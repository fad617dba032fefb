#include "model/families/config_keys.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

using nlohmann::json;

namespace {

/// The first name of each is the one that is written.
constexpr std::pair<const char*, Activation> activation_names[] = {
    {"relu", Activation::relu},           {"gelu", Activation::gelu},
    {"gelu_python", Activation::gelu},    {"gelu_new", Activation::gelu_tanh},
    {"gelu_fast", Activation::gelu_tanh}, {"gelu_pytorch_tanh", Activation::gelu_tanh},
    {"swish", Activation::swish},         {"silu", Activation::swish}};

template <class T>
auto writing(const std::string& key, T ModelConfig::*setting) {
  return [=](const ModelConfig& model, json& config) { config[key] = model.*setting; };
}

int64_t integer_at(const json& config, const std::string& key, int64_t absent, Range range) {
  const json value = value_at(config, key, absent);
  if (value.is_number_integer() && range.contains(value)) return value;
  throw InputError("{} is {}, and not a whole number from {} to {}", key, value.dump(), range.begin,
                   range.end - 1);
}

}  // namespace

json value_at(const json& config, const std::string& key, const json& absent) {
  json value = config.value(key, json());
  if (value.is_null()) return absent;
  if (std::string_view(value.type_name()) == absent.type_name()) return value;
  throw InputError("{} is {}, which is no {}", key, value.dump(), absent.type_name());
}

Activation activation_named(const std::string& name, const std::string& key) {
  for (const auto& [known, activation] : activation_names) {
    if (name == known) return activation;
  }
  throw InputError("{} has the activation '{}', and heddle has relu, gelu, gelu_new and silu", key, name);
}

std::string their_name(Activation activation) {
  return std::ranges::find(activation_names, activation, &std::pair<const char*, Activation>::second)->first;
}

ConfigKey config_key::size(const std::string& key, int64_t ModelConfig::*setting,
                           std::optional<int64_t> absent) {
  return {[=](const json& config, ModelConfig& model) {
            if (!absent && config.value(key, json()).is_null()) return;
            model.*setting = integer_at(config, key, absent.value_or(0), {1, int64_t{1} << 31});
          },
          writing(key, setting)};
}

ConfigKey config_key::number(const std::string& key, double ModelConfig::*setting, double absent) {
  return {[=](const json& config, ModelConfig& model) { model.*setting = value_at(config, key, absent); },
          writing(key, setting)};
}

ConfigKey config_key::flag(const std::string& key, bool ModelConfig::*setting, bool absent) {
  return {[=](const json& config, ModelConfig& model) { model.*setting = value_at(config, key, absent); },
          writing(key, setting)};
}

ConfigKey config_key::scale(const std::string& key, double ModelConfig::*setting, bool absent) {
  return {[=](const json& config, ModelConfig& model) {
            model.*setting = value_at(config, key, absent).get<bool>() ? 0 : 1;
          },
          [=](const ModelConfig& model, json& config) {
            if (model.*setting == 1 || !absent || config.contains(key)) config[key] = model.*setting != 1;
          }};
}

ConfigKey config_key::activation(const std::string& key, const std::string& absent) {
  return {[=](const json& config, ModelConfig& model) {
            model.activation = activation_named(value_at(config, key, absent), key);
          },
          [=](const ModelConfig& model, json& config) {
            const std::string present = value_at(config, key, absent);
            config[key] =
                activation_named(present, key) == model.activation ? present : their_name(model.activation);
          }};
}

ConfigKey config_key::start_token(const std::string& key, std::optional<int64_t> absent) {
  return {
      [=](const json& config, ModelConfig& model) {
        const bool is_given = config.contains(key) ? !config[key].is_null() : absent.has_value();
        model.start_token = is_given ? integer_at(config, key, absent.value_or(0), {0, int64_t{1} << 31})
                                     : ModelConfig::eos_as_start;
      },
      [=](const ModelConfig& model, json& config) { config[key] = std::max<int64_t>(model.start_token, 0); }};
}

ConfigKey config_key::same(const std::string& key, const std::string& earlier, const json& absent) {
  return {[=](const json& config, ModelConfig& /*model*/) {
            if (value_at(config, key, absent) == value_at(config, earlier, absent)) return;
            throw InputError("{} and {} differ, and heddle has one setting for both", earlier, key);
          },
          [=](const ModelConfig& /*model*/, json& config) { config[key] = config.at(earlier); }};
}

ConfigKey config_key::only(const std::string& key, const json& absent) {
  return {[=](const json& config, ModelConfig& /*model*/) {
    const json value = config.value(key, json());
    if (value.is_null() || value == absent) return;
    throw InputError("{} is {}, and heddle can express only {}", key, value.dump(), absent.dump());
  }};
}

ConfigKey config_key::written(const std::string& key, const json& value) {
  return {.write = [=](const ModelConfig& /*model*/, json& config) { config[key] = value; }};
}

}  // namespace heddle
