/// Rules that map heddle's settings to the keys of a Hugging Face config.json, and back.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "model/core/config.hpp"

namespace heddle {

/// `read` refuses, by the key's name, a value that heddle cannot express. `write` gives the nearest value
/// that the key can have; reading it back shows whether that is the same. Either may be empty.
struct ConfigKey {
  std::function<void(const nlohmann::json& config, ModelConfig& model)> read;
  std::function<void(const ModelConfig& model, nlohmann::json& config)> write;
};

/// In all of these, `absent` is transformers' default, for a key that is missing or null.
namespace config_key {

/// Without a default, the setting then stays as it is.
ConfigKey size(const std::string& key, int64_t ModelConfig::*setting, std::optional<int64_t> absent);
ConfigKey number(const std::string& key, double ModelConfig::*setting, double absent);
ConfigKey flag(const std::string& key, bool ModelConfig::*setting, bool absent);
/// If the key is true the setting is 0, which stands for the factor that follows from the shape, and else 1.
ConfigKey scale(const std::string& key, double ModelConfig::*setting, bool absent);
ConfigKey activation(const std::string& key, const std::string& absent);
ConfigKey start_token(const std::string& key, std::optional<int64_t> absent);

/// A key that must equal an earlier one, since heddle has one setting for both.
ConfigKey same(const std::string& key, const std::string& earlier, const nlohmann::json& absent);
/// A key of which heddle has only the default.
ConfigKey only(const std::string& key, const nlohmann::json& absent);
/// A key that is written for other programs, and never read.
ConfigKey written(const std::string& key, const nlohmann::json& value);

}  // namespace config_key

/// The key's value, which must be of the kind that `absent` is.
nlohmann::json value_at(const nlohmann::json& config, const std::string& key, const nlohmann::json& absent);

/// transformers' names for activation functions. Errors name the key.
Activation activation_named(const std::string& name, const std::string& key);
std::string their_name(Activation activation);

}  // namespace heddle
