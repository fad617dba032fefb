/// Llama, and the models of its form, such as SmolLM2. Its gate_proj is the projection that is activated,
/// which heddle calls `up`.
#include "model/families/family.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// transformers 4 has rope_theta and rope_scaling, and 5 has both in rope_parameters.
void read_rope(const nlohmann::json& config, ModelConfig& model) {
  const char* key =
      config.value("rope_scaling", nlohmann::json()).is_null() ? "rope_parameters" : "rope_scaling";
  const nlohmann::json rope = value_at(config, key, nlohmann::json::object());
  model.rotary_base = value_at(rope, "rope_theta", value_at(config, "rope_theta", 10000));
  config_key::only("partial_rotary_factor", 1).read(rope, model);
  const std::string type = value_at(rope, "rope_type", value_at(rope, "type", "default"));
  if (type == "default") return;
  if (type != "llama3")
    throw InputError("{} has the type '{}', and heddle has default and llama3", key, type);
  for (const ConfigKey& part :
       {config_key::number("factor", &ModelConfig::rotary_stretch, 1),
        config_key::size("original_max_position_embeddings", &ModelConfig::rotary_context,
                         model.max_positions),
        config_key::only("low_freq_factor", 1), config_key::only("high_freq_factor", 4)})
    part.read(rope, model);
}

/// In the form of transformers 4, which 5 reads too.
void write_rope(const ModelConfig& model, nlohmann::json& config) {
  config.erase("rope_parameters");
  config["rope_theta"] = model.rotary_base;
  config["rope_scaling"] = nullptr;
  if (model.rotary_stretch == 1) return;
  config["rope_scaling"] = {{"rope_type", "llama3"},
                            {"factor", model.rotary_stretch},
                            {"original_max_position_embeddings", model.rotary_context},
                            {"low_freq_factor", 1.0},
                            {"high_freq_factor", 4.0}};
}

}  // namespace

Family llama_family() {
  using namespace config_key;
  using C = ModelConfig;
  const ConfigKey key_heads{
      size("num_key_value_heads", &C::kv_heads, std::nullopt).read,
      [](const C& model, nlohmann::json& config) { config["num_key_value_heads"] = model.key_heads(); }};
  return {.name = "Llama",
          .model_type = "llama",
          .language_model_class = "LlamaForCausalLM",
          .classifier_class = "LlamaForSequenceClassification",
          .tokenizer_class = "PreTrainedTokenizerFast",
          .settings = {.encoder_layers = 0,
                       .dropout = 0,
                       .positions = Positions::rotary,
                       .norm = NormPlace::pre,
                       .gated = true,
                       .kind = ModelKind::decoder,
                       .norm_type = NormType::rms,
                       .embedding_scale = 1},
          .keys = {size("vocab_size", &C::vocabulary, 32000),
                   size("num_hidden_layers", &C::decoder_layers, 32),
                   size("hidden_size", &C::d_model, 4096),
                   size("num_attention_heads", &C::heads, 32),
                   key_heads,
                   size("head_dim", &C::d_k, std::nullopt),
                   size("intermediate_size", &C::d_ff, 11008),
                   size("max_position_embeddings", &C::max_positions, 2048),
                   activation("hidden_act", "silu"),
                   number("rms_norm_eps", &C::norm_epsilon, 1e-6),
                   number("attention_dropout", &C::attention_dropout, 0),
                   flag("attention_bias", &C::linear_bias, false),
                   same("mlp_bias", "attention_bias", false),
                   flag("tie_word_embeddings", &C::tied_output, false),
                   start_token("bos_token_id", 1),
                   {read_rope, write_rope},
                   only("partial_rotary_factor", 1),
                   only("rope_interleaved", false)},
          .eos = 2,
          .prefix = "model.",
          .base_modules = {"embed_tokens", "layers", "norm"},
          .tensors = {{"embedding", "embed_tokens.weight"},
                      {"decoder/*/self_attention/norm/*", "layers.*.input_layernorm.*"},
                      {"decoder/*/self_attention/query/*", "layers.*.self_attn.q_proj.*"},
                      {"decoder/*/self_attention/key/*", "layers.*.self_attn.k_proj.*"},
                      {"decoder/*/self_attention/value/*", "layers.*.self_attn.v_proj.*"},
                      {"decoder/*/self_attention/output/*", "layers.*.self_attn.o_proj.*"},
                      {"decoder/*/feed_forward/norm/*", "layers.*.post_attention_layernorm.*"},
                      {"decoder/*/feed_forward/up/*", "layers.*.mlp.gate_proj.*"},
                      {"decoder/*/feed_forward/gate/*", "layers.*.mlp.up_proj.*"},
                      {"decoder/*/feed_forward/down/*", "layers.*.mlp.down_proj.*"},
                      {"decoder/norm/*", "norm.*"},
                      {"output/weight", "lm_head.weight"},
                      {"output/classifier/weight", "score.weight"}}};
}

}  // namespace heddle
