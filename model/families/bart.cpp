/// BART, and the families that share its names: mBART, M2M-100, Marian and Pegasus.
#include "model/families/family.hpp"

namespace heddle {

namespace {

/// Where transformers' defaults differ among them.
struct BartDefaults {
  int64_t vocabulary = 50265;
  const char* activation = "gelu";
  double attention_dropout = 0;
  bool scales_embedding = false;
  std::optional<int64_t> start_token = 2;
  int32_t eos = 2;
};

std::vector<ConfigKey> bart_keys(const BartDefaults& defaults) {
  using namespace config_key;
  using C = ModelConfig;
  return {size("vocab_size", &C::vocabulary, defaults.vocabulary),
          size("encoder_layers", &C::encoder_layers, 12),
          size("decoder_layers", &C::decoder_layers, 12),
          size("d_model", &C::d_model, 1024),
          size("encoder_attention_heads", &C::heads, 16),
          same("decoder_attention_heads", "encoder_attention_heads", 16),
          size("encoder_ffn_dim", &C::d_ff, 4096),
          same("decoder_ffn_dim", "encoder_ffn_dim", 4096),
          size("max_position_embeddings", &C::max_positions, 1024),
          activation("activation_function", defaults.activation),
          number("dropout", &C::dropout, 0.1),
          number("attention_dropout", &C::attention_dropout, defaults.attention_dropout),
          number("activation_dropout", &C::activation_dropout, 0),
          scale("scale_embedding", &C::embedding_scale, defaults.scales_embedding),
          start_token("decoder_start_token_id", defaults.start_token),
          written("is_encoder_decoder", true)};
}

/// Marian and Pegasus keep all sines before all cosines. The order of the hidden features makes no other
/// difference, so they are reordered wherever a tensor has them.
std::vector<TensorRule> bart_tensors(Positions positions) {
  const bool reorders = positions == Positions::sinusoidal;
  const Transform rows = reorders ? Transform::deinterleave_rows : Transform::none;
  const Transform cols = reorders ? Transform::deinterleave_cols : Transform::none;
  return {{"embedding", "shared.weight", cols},
          {"*/positions", "*.embed_positions.weight", cols},
          {"*/input/norm/*", "*.layernorm_embedding.*", rows},
          {"*/*/self_attention/query/*", "*.layers.*.self_attn.q_proj.*", cols},
          {"*/*/self_attention/key/*", "*.layers.*.self_attn.k_proj.*", cols},
          {"*/*/self_attention/value/*", "*.layers.*.self_attn.v_proj.*", cols},
          {"*/*/self_attention/output/*", "*.layers.*.self_attn.out_proj.*", rows},
          {"*/*/self_attention/norm/*", "*.layers.*.self_attn_layer_norm.*", rows},
          {"*/*/cross_attention/query/*", "*.layers.*.encoder_attn.q_proj.*", cols},
          {"*/*/cross_attention/key/*", "*.layers.*.encoder_attn.k_proj.*", cols},
          {"*/*/cross_attention/value/*", "*.layers.*.encoder_attn.v_proj.*", cols},
          {"*/*/cross_attention/output/*", "*.layers.*.encoder_attn.out_proj.*", rows},
          {"*/*/cross_attention/norm/*", "*.layers.*.encoder_attn_layer_norm.*", rows},
          {"*/*/feed_forward/up/*", "*.layers.*.fc1.*", cols},
          {"*/*/feed_forward/down/*", "*.layers.*.fc2.*", rows},
          {"*/*/feed_forward/norm/*", "*.layers.*.final_layer_norm.*", rows},
          {"*/norm/*", "*.layer_norm.*", rows},
          {"output/weight", "lm_head.weight", cols},
          {"output/pooler/*", "classification_head.dense.*"},
          {"output/classifier/*", "classification_head.out_proj.*"},
          {"output/bias", "final_logits_bias", Transform::as_row}};
}

/// Completes a family that has its names and its settings.
Family like_bart(Family family, const BartDefaults& defaults) {
  const std::vector<ConfigKey> shared = bart_keys(defaults);
  family.keys.insert(family.keys.begin(), shared.begin(), shared.end());
  family.eos = defaults.eos;
  family.prefix = "model.";
  family.base_modules = {"shared", "encoder", "decoder"};
  family.tensors = bart_tensors(family.settings.positions);
  family.copies = {{"shared.weight", {"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}}};
  if (family.settings.positions == Positions::sinusoidal) {
    family.sinusoids = {"encoder/positions", "decoder/positions"};
    family.unties_output = false;
    family.keys.push_back({config_key::only("tie_word_embeddings", true).read,
                           config_key::written("tie_word_embeddings", true).write});
  } else {
    family.keys.push_back(config_key::flag("tie_word_embeddings", &ModelConfig::tied_output, true));
  }
  return family;
}

}  // namespace

// CTranslate2's converter reads normalize_before and normalize_embedding.

Family bart_family() {
  return like_bart(
      {.name = "BART",
       .model_type = "bart",
       .language_model_class = "BartForConditionalGeneration",
       .classifier_class = "BartForSequenceClassification",
       .tokenizer_class = "BartTokenizer",
       .settings = {.positions = Positions::learned, .embedding_norm = true, .position_offset = 2},
       .keys = {config_key::written("normalize_before", false)}},
      {});
}

Family mbart_family() {
  return like_bart({.name = "mBART",
                    .model_type = "mbart",
                    .language_model_class = "MBartForConditionalGeneration",
                    .classifier_class = "MBartForSequenceClassification",
                    .tokenizer_class = "MBartTokenizer",
                    .settings = {.positions = Positions::learned,
                                 .norm = NormPlace::pre,
                                 .embedding_norm = true,
                                 .position_offset = 2},
                    .keys = {config_key::written("normalize_before", true)},
                    .starts_with_last_token = true},
                   {.start_token = std::nullopt});
}

Family m2m100_family() {
  Family family = like_bart(
      {.name = "M2M-100",
       .model_type = "m2m_100",
       .language_model_class = "M2M100ForConditionalGeneration",
       .tokenizer_class = "M2M100Tokenizer",
       .settings = {.positions = Positions::fairseq, .norm = NormPlace::pre, .position_offset = 2},
       .keys = {config_key::only("pad_token_id", 1)},
       .needs_padding_token = true},
      {.vocabulary = 128112, .activation = "relu", .attention_dropout = 0.1, .scales_embedding = true});
  std::erase_if(family.tensors, [](const TensorRule& rule) { return rule.ours == "output/bias"; });
  return family;
}

Family marian_family() {
  const ConfigKey one_vocabulary{config_key::only("share_encoder_decoder_embeddings", true).read,
                                 [](const ModelConfig& model, nlohmann::json& config) {
                                   config["share_encoder_decoder_embeddings"] = true;
                                   config["decoder_vocab_size"] = model.vocabulary;
                                 }};
  return like_bart({.name = "Marian",
                    .model_type = "marian",
                    .language_model_class = "MarianMTModel",
                    .tokenizer_class = "MarianTokenizer",
                    .keys = {one_vocabulary}},
                   {.vocabulary = 58101, .start_token = 58100, .eos = 0});
}

Family pegasus_family() {
  return like_bart({.name = "Pegasus",
                    .model_type = "pegasus",
                    .language_model_class = "PegasusForConditionalGeneration",
                    .tokenizer_class = "PegasusTokenizer",
                    .settings = {.norm = NormPlace::pre},
                    .keys = {config_key::written("normalize_before", true),
                             config_key::written("normalize_embedding", false)},
                    .saves_sinusoids = true},
                   {.start_token = 0, .eos = 1});
}

}  // namespace heddle
