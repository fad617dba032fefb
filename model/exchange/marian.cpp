#include "model/exchange/marian.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "model/exchange/exported.hpp"
#include "parallel/core/messages.hpp"

namespace heddle::marian {

namespace {

using nlohmann::json;

/// Their keys for our settings, as our model files spell those.
constexpr std::pair<const char*, const char*> same_settings[] = {{"d_model", "d_model"},
                                                                 {"encoder_layers", "encoder_layers"},
                                                                 {"decoder_layers", "decoder_layers"},
                                                                 {"encoder_attention_heads", "heads"},
                                                                 {"decoder_attention_heads", "heads"},
                                                                 {"encoder_ffn_dim", "d_ff"},
                                                                 {"decoder_ffn_dim", "d_ff"},
                                                                 {"dropout", "dropout"},
                                                                 {"attention_dropout", "attention_dropout"},
                                                                 {"activation_function", "activation"},
                                                                 {"max_position_embeddings", "max_positions"},
                                                                 {"vocab_size", "vocabulary"}};

}  // namespace

std::string name_of(const TensorShard& weight) {
  if (weight.name == "embedding") return table;
  if (weight.name == "output/bias") return logit_bias;
  std::string name = "model." + weight.name;
  for (const auto& [ours, theirs] : {std::pair("coder/", "coder.layers."),
                                     {"self_attention", "self_attn"},
                                     {"cross_attention", "encoder_attn"},
                                     {"feed_forward/up", "fc1"},
                                     {"feed_forward/down", "fc2"},
                                     {"feed_forward/norm", "final_layer_norm"},
                                     {"/norm", "_layer_norm"},
                                     {"query", "q_proj"},
                                     {"key", "k_proj"},
                                     {"value", "v_proj"},
                                     {"output", "out_proj"},
                                     {"/", "."}}) {
    boost::replace_all(name, ours, theirs);
  }
  return name;
}

std::vector<float> reordered(const TensorShard& weight, std::span<const float> values, Order to) {
  const auto is = [&](const char* part) { return weight.name.find(part) != std::string::npos; };
  const bool in_rows = is("/output/") || is("/down/") || is("/norm/");
  const int64_t rows = weight.rows.size();
  const int64_t cols = weight.cols.size();
  const auto theirs = [](int64_t feature, int64_t count) {
    return feature / 2 + feature % 2 * divide_up(count, 2);
  };
  std::vector<float> result(values.size());
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < cols; ++c) {
      const int64_t here = r * cols + c;
      const int64_t there = in_rows ? theirs(r, rows) * cols + c : r * cols + theirs(c, cols);
      to == Order::theirs ? result[there] = values[here] : result[here] = values[there];
    }
  }
  return result;
}

json config_of(const ModelConfig& model, int32_t eos, const std::string& origin) {
  std::vector<std::string> lacking;
  if (model.norm == NormPlace::pre) lacking.emplace_back("model.norm pre");
  if (model.positions == Positions::learned) lacking.emplace_back("model.positions learned");
  require_expressible(model, lacking, "Marian", origin);
  const json ours = json::parse(to_json_text(model));
  json config = {{"model_type", "marian"},
                 {"architectures", {"MarianMTModel"}},
                 {"is_encoder_decoder", true},
                 {"scale_embedding", true},
                 {"share_encoder_decoder_embeddings", true},
                 {"tie_word_embeddings", true},
                 {"activation_dropout", 0.0},
                 {"eos_token_id", eos},
                 {"forced_eos_token_id", eos},
                 {"pad_token_id", model.vocabulary},
                 {"decoder_start_token_id", model.vocabulary}};
  for (const auto& [their_key, our_key] : same_settings) config[their_key] = ours.at(our_key);
  config["vocab_size"] = config["decoder_vocab_size"] = model.vocabulary + 1;
  config["max_position_embeddings"] = std::max(model.max_positions, ModelConfig().max_positions);
  return config;
}

ModelConfig model_of(const json& config, const std::string& origin) {
  if (config.value("model_type", "") != "marian") {
    throw InputError("{}: model_type is '{}', and heddle imports only 'marian'", origin,
                     config.value("model_type", ""));
  }
  if (!config.value("share_encoder_decoder_embeddings", true)) {
    throw InputError(
        "{}: share_encoder_decoder_embeddings is false, and heddle has one table for both languages", origin);
  }
  json ours = json::parse(to_json_text({.activation = Activation::gelu}));
  std::map<std::string, std::string> set_by;
  for (const auto& [their_key, our_key] : same_settings) {
    if (!config.contains(their_key)) continue;
    const json value = config[their_key] == "silu" ? "swish" : config[their_key];
    if (const auto [first, fresh] = set_by.emplace(our_key, their_key); !fresh && ours[our_key] != value) {
      throw InputError("{}: {} and {} differ, and heddle has one for both stacks", origin, first->second,
                       their_key);
    }
    ours[our_key] = value;
  }
  if (const json& name = ours["activation"]; name != "relu" && name != "gelu" && name != "swish") {
    throw InputError("{}: activation_function is {}, and heddle has relu, gelu and swish", origin,
                     name.dump());
  }
  ModelConfig model = config_from_json_text(ours.dump(), origin);
  model.d_k = model.d_v = model.d_model / model.heads;
  if (model.d_model % model.heads != 0) throw InputError("{}: d_model is no multiple of the heads", origin);
  return model;
}

}  // namespace heddle::marian
