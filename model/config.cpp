#include "model/config.hpp"

#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

NLOHMANN_JSON_SERIALIZE_ENUM(Positions,
                             {{Positions::sinusoidal, "sinusoidal"}, {Positions::learned, "learned"}})
NLOHMANN_JSON_SERIALIZE_ENUM(NormPlace, {{NormPlace::post, "post"}, {NormPlace::pre, "pre"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Activation, {{Activation::relu, "relu"}, {Activation::gelu, "gelu"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelConfig, vocabulary, encoder_layers, decoder_layers, d_model, heads,
                                   d_k, d_v, d_ff, dropout, attention_dropout, positions, max_positions, norm,
                                   activation)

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

std::string to_json_text(const ModelConfig& config) { return nlohmann::json(config).dump(); }

ModelConfig config_from_json_text(const std::string& text, const std::string& origin) {
  try {
    const auto stored = nlohmann::json::parse(text);
    const auto config = stored.get<ModelConfig>();
    // Reading passes over keys and names that it does not know, which would make this another model.
    const auto unknown = nlohmann::json::diff(nlohmann::json(config), stored);
    if (!unknown.empty()) {
      throw InputError("{}: this version of heddle does not know the setting {} = {}", origin,
                       unknown[0]["path"].get<std::string>().substr(1), unknown[0]["value"].dump());
    }
    if (std::min({config.vocabulary, config.encoder_layers, config.decoder_layers, config.d_model,
                  config.heads, config.d_k, config.d_v, config.d_ff, config.max_positions}) < 1) {
      throw InputError("{}: the model's settings hold a size below 1", origin);
    }
    return config;
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{}: the model's settings cannot be read: {}", origin, error.what());
  }
}

}  // namespace heddle
