#include "model/core/config.hpp"

#include <limits>
#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

void to_json(nlohmann::json& json, ModelKind kind) { json = name_of(kind); }

void from_json(const nlohmann::json& json, ModelKind& kind) {
  for (const auto& [name, named] : kind_names()) {
    if (json == name) kind = named;
  }
}

NLOHMANN_JSON_SERIALIZE_ENUM(Positions,
                             {{Positions::sinusoidal, "sinusoidal"}, {Positions::learned, "learned"}})
NLOHMANN_JSON_SERIALIZE_ENUM(NormPlace, {{NormPlace::post, "post"}, {NormPlace::pre, "pre"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Activation, {{Activation::relu, "relu"},
                                          {Activation::gelu, "gelu"},
                                          {Activation::swish, "swish"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelConfig, vocabulary, encoder_layers, decoder_layers, d_model, heads,
                                   d_k, d_v, d_ff, dropout, attention_dropout, positions, max_positions, norm,
                                   activation, gated, output_bias, kind)

namespace {

/// The defaults of the settings that are stored only where a model departs from them. So a new one changes no
/// file that does not use it.
nlohmann::json optional_settings() {
  nlohmann::json defaults = ModelConfig();
  for (const char* key :
       {"vocabulary", "encoder_layers", "decoder_layers", "d_model", "heads", "d_k", "d_v", "d_ff", "dropout",
        "attention_dropout", "positions", "max_positions", "norm", "activation"}) {
    defaults.erase(key);
  }
  return defaults;
}

void check_numbers(const nlohmann::json& stored, const std::string& origin) {
  const auto require = [&](std::initializer_list<const char*> keys, double least, double most) {
    for (const char* key : keys) {
      const nlohmann::json& value = stored.at(key);
      if (value.is_number() && value.get<double>() >= least && value.get<double>() <= most) continue;
      throw InputError("{}: the setting {} is {}, and not a number from {} to {}", origin, key, value.dump(),
                       least, most);
    }
  };
  require({"vocabulary"}, 1, std::numeric_limits<int32_t>::max());
  const auto require_depth = [&](const char* key, ModelKind without) {
    const bool lacks = stored.at("kind") == name_of(without);
    require({key}, lacks ? 0 : 1, lacks ? 0 : ModelConfig::most_layers);
  };
  require_depth("encoder_layers", ModelKind::decoder);
  require_depth("decoder_layers", ModelKind::encoder);
  require({"d_model", "heads", "d_k", "d_v", "d_ff", "max_positions"}, 1, ModelConfig::most_width);
  require({"dropout", "attention_dropout"}, 0, 1);
}

}  // namespace

const std::vector<std::pair<std::string, ModelKind>>& kind_names() {
  static const std::vector<std::pair<std::string, ModelKind>> names{
      {"encoder-decoder", ModelKind::encoder_decoder},
      {"decoder", ModelKind::decoder},
      {"encoder", ModelKind::encoder}};
  return names;
}

std::string name_of(ModelKind kind) { return kind_names()[static_cast<size_t>(kind)].first; }

double branch_gain(const ModelConfig& config, Side side) {
  if (config.initialization == Initialization::glorot) return 1;
  return 1 / std::sqrt((side == Side::target && config.has_source() ? 3 : 2) * config.layers(side));
}

std::optional<std::string> too_many_shards(const ModelConfig& config, int shards) {
  for (const auto& [count, what] :
       {std::pair(config.heads, "model.heads"), std::pair(config.d_ff, "model.d-ff"),
        std::pair(config.vocabulary, "the vocabulary")}) {
    if (shards <= count) continue;
    return fmt::format("parallel.tensor is {}, but {} is {}, and each rank needs at least one", shards, what,
                       count);
  }
  return std::nullopt;
}

std::string to_json_text(const ModelConfig& config) {
  nlohmann::json stored = config;
  const nlohmann::json defaults = optional_settings();
  for (const auto& [key, value] : defaults.items()) {
    if (stored[key] == value) stored.erase(key);
  }
  return stored.dump();
}

ModelConfig config_from_json_text(const std::string& text, const std::string& origin) {
  try {
    nlohmann::json stored = optional_settings();
    stored.update(nlohmann::json::parse(text));
    check_numbers(stored, origin);
    const auto config = stored.get<ModelConfig>();
    // Reading passes over keys and names that it does not know, which would make this another model.
    const auto unknown = nlohmann::json::diff(nlohmann::json(config), stored);
    if (!unknown.empty()) {
      throw InputError("{}: this version of heddle does not know the setting {} = {}", origin,
                       unknown[0]["path"].get<std::string>().substr(1), unknown[0]["value"].dump());
    }
    return config;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the model's settings cannot be read: {}", origin, error.what());
  }
}

}  // namespace heddle
