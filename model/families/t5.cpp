/// T5, and Flan-T5, which has gated feed-forward layers and an output matrix of its own.
#include "model/families/family.hpp"

namespace heddle {

namespace {

/// feed_forward_proj is an activation, perhaps after "gated-". Two further keys override what it says.
void read_feed_forward(const nlohmann::json& config, ModelConfig& model) {
  const std::string form = value_at(config, "feed_forward_proj", "relu");
  const bool gated = form.starts_with("gated-");
  const std::string activation = form == "gated-gelu" ? "gelu_new"
                                 : gated              ? form.substr(form.find('-') + 1)
                                                      : form;
  model.gated = value_at(config, "is_gated_act", gated);
  model.activation = activation_named(value_at(config, "dense_act_fn", activation),
                                      config.contains("dense_act_fn") ? "dense_act_fn" : "feed_forward_proj");
}

void write_feed_forward(const ModelConfig& model, nlohmann::json& config) {
  const std::string activation = their_name(model.activation);
  config["feed_forward_proj"] = !model.gated               ? activation
                                : activation == "gelu_new" ? "gated-gelu"
                                                           : "gated-" + activation;
  config["is_gated_act"] = model.gated;
  config["dense_act_fn"] = activation;
}

/// tie_word_embeddings says whether the last states are scaled, unless transformers 5's own key does. Whether
/// the output matrix is tied shows in the tensors.
void read_logit_scale(const nlohmann::json& config, ModelConfig& model) {
  config_key::scale("scale_decoder_outputs", &ModelConfig::logit_scale,
                    value_at(config, "tie_word_embeddings", true))
      .read(config, model);
}

void write_logit_scale(const ModelConfig& model, nlohmann::json& config) {
  const bool scales = model.logit_scale != 1;
  if (config.value("scale_decoder_outputs", nlohmann::json()) == scales) return;
  config["scale_decoder_outputs"] = config["tie_word_embeddings"] = scales;
}

/// One rate serves everywhere, and the decoder is as deep as the encoder unless a key says otherwise.
void read_t5_defaults(const nlohmann::json& config, ModelConfig& model) {
  model.attention_dropout = model.activation_dropout = model.final_dropout = model.dropout;
  model.decoder_layers = model.encoder_layers;
  config_key::start_token("pad_token_id", 0).read(config, model);
  if (!config.value("decoder_start_token_id", nlohmann::json()).is_null())
    config_key::start_token("decoder_start_token_id", 0).read(config, model);
}

}  // namespace

Family t5_family() {
  using namespace config_key;
  using C = ModelConfig;
  constexpr Transform none = Transform::none;
  return {.name = "T5",
          .model_type = "t5",
          .language_model_class = "T5ForConditionalGeneration",
          .classifier_class = "T5ForSequenceClassification",
          .tokenizer_class = "T5Tokenizer",
          .settings = {.positions = Positions::relative,
                       .norm = NormPlace::pre,
                       .norm_type = NormType::rms,
                       .linear_bias = false,
                       .embedding_scale = 1,
                       .attention_scale = 1},
          .keys = {size("vocab_size", &C::vocabulary, 32128),
                   size("num_layers", &C::encoder_layers, 6),
                   number("dropout_rate", &C::dropout, 0.1),
                   {read_t5_defaults, start_token("decoder_start_token_id", 0).write},
                   size("num_decoder_layers", &C::decoder_layers, std::nullopt),
                   size("d_model", &C::d_model, 512),
                   size("num_heads", &C::heads, 8),
                   size("d_kv", &C::d_k, 64),
                   size("d_ff", &C::d_ff, 2048),
                   size("relative_attention_num_buckets", &C::relative_buckets, 32),
                   size("relative_attention_max_distance", &C::relative_distance, 128),
                   number("layer_norm_epsilon", &C::norm_epsilon, 1e-6),
                   {read_feed_forward, write_feed_forward},
                   {read_logit_scale, write_logit_scale},
                   written("is_encoder_decoder", true)},
          .eos = 1,
          .prefix = "transformer.",
          .base_modules = {"shared", "encoder", "decoder"},
          .tensors = {{"embedding", "shared.weight"},
                      {"*/relative_bias", "*.block.0.layer.0.SelfAttention.relative_attention_bias.weight"},
                      {"*/*/self_attention/norm/*", "*.block.*.layer.0.layer_norm.*"},
                      {"*/*/self_attention/query/*", "*.block.*.layer.0.SelfAttention.q.*"},
                      {"*/*/self_attention/key/*", "*.block.*.layer.0.SelfAttention.k.*"},
                      {"*/*/self_attention/value/*", "*.block.*.layer.0.SelfAttention.v.*"},
                      {"*/*/self_attention/output/*", "*.block.*.layer.0.SelfAttention.o.*"},
                      {"*/*/cross_attention/norm/*", "*.block.*.layer.1.layer_norm.*"},
                      {"*/*/cross_attention/query/*", "*.block.*.layer.1.EncDecAttention.q.*"},
                      {"*/*/cross_attention/key/*", "*.block.*.layer.1.EncDecAttention.k.*"},
                      {"*/*/cross_attention/value/*", "*.block.*.layer.1.EncDecAttention.v.*"},
                      {"*/*/cross_attention/output/*", "*.block.*.layer.1.EncDecAttention.o.*"},
                      {"encoder/*/feed_forward/norm/*", "encoder.block.*.layer.1.layer_norm.*"},
                      {"encoder/*/feed_forward/up/*", "encoder.block.*.layer.1.DenseReluDense.wi_0.*", none,
                       &C::gated},
                      {"encoder/*/feed_forward/up/*", "encoder.block.*.layer.1.DenseReluDense.wi.*"},
                      {"encoder/*/feed_forward/gate/*", "encoder.block.*.layer.1.DenseReluDense.wi_1.*"},
                      {"encoder/*/feed_forward/down/*", "encoder.block.*.layer.1.DenseReluDense.wo.*"},
                      {"decoder/*/feed_forward/norm/*", "decoder.block.*.layer.2.layer_norm.*"},
                      {"decoder/*/feed_forward/up/*", "decoder.block.*.layer.2.DenseReluDense.wi_0.*", none,
                       &C::gated},
                      {"decoder/*/feed_forward/up/*", "decoder.block.*.layer.2.DenseReluDense.wi.*"},
                      {"decoder/*/feed_forward/gate/*", "decoder.block.*.layer.2.DenseReluDense.wi_1.*"},
                      {"decoder/*/feed_forward/down/*", "decoder.block.*.layer.2.DenseReluDense.wo.*"},
                      {"*/norm/*", "*.final_layer_norm.*"},
                      {"output/weight", "lm_head.weight"},
                      {"output/pooler/*", "classification_head.dense.*"},
                      {"output/classifier/*", "classification_head.out_proj.*"}},
          .copies = {{"shared.weight", {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}}},
          .unused = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"},
          .prefixes_language_model = false,
          .unties_copies = false};
}

}  // namespace heddle
