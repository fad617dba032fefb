/// BERT, and its descendants RoBERTa, XLM-R and DistilBERT.
#include "model/families/family.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

ModelConfig bert_settings() {
  return {.decoder_layers = 0,
          .positions = Positions::learned,
          .output_bias = true,
          .kind = ModelKind::encoder,
          .norm_epsilon = 1e-12,
          .embedding_norm = true,
          .embedding_scale = 1};
}

/// What BERT and RoBERTa share.
Family bert_base_model(int64_t vocabulary, const std::vector<TensorRule>& heads) {
  using namespace config_key;
  using C = ModelConfig;
  const ConfigKey token_types{size("type_vocab_size", &C::token_types, 2).read,
                              [](const C& model, nlohmann::json& config) {
                                config["type_vocab_size"] = model.token_types > 0 ? model.token_types : 2;
                              }};
  Family family{
      .settings = bert_settings(),
      .keys = {size("vocab_size", &C::vocabulary, vocabulary),
               size("num_hidden_layers", &C::encoder_layers, 12), size("hidden_size", &C::d_model, 768),
               size("num_attention_heads", &C::heads, 12), size("intermediate_size", &C::d_ff, 3072),
               size("max_position_embeddings", &C::max_positions, 512), token_types,
               activation("hidden_act", "gelu"), number("layer_norm_eps", &C::norm_epsilon, 1e-12),
               number("hidden_dropout_prob", &C::dropout, 0.1),
               number("attention_probs_dropout_prob", &C::attention_dropout, 0.1),
               flag("tie_word_embeddings", &C::tied_output, true),
               only("position_embedding_type", "absolute"), only("is_decoder", false),
               only("add_cross_attention", false)},
      .base_modules = {"embeddings", "encoder", "pooler"},
      .tensors = {{"embedding", "embeddings.word_embeddings.weight"},
                  {"encoder/positions", "embeddings.position_embeddings.weight"},
                  {"encoder/token_types", "embeddings.token_type_embeddings.weight"},
                  {"encoder/input/norm/*", "embeddings.LayerNorm.*"},
                  {"encoder/*/self_attention/query/*", "encoder.layer.*.attention.self.query.*"},
                  {"encoder/*/self_attention/key/*", "encoder.layer.*.attention.self.key.*"},
                  {"encoder/*/self_attention/value/*", "encoder.layer.*.attention.self.value.*"},
                  {"encoder/*/self_attention/output/*", "encoder.layer.*.attention.output.dense.*"},
                  {"encoder/*/self_attention/norm/*", "encoder.layer.*.attention.output.LayerNorm.*"},
                  {"encoder/*/feed_forward/up/*", "encoder.layer.*.intermediate.dense.*"},
                  {"encoder/*/feed_forward/down/*", "encoder.layer.*.output.dense.*"},
                  {"encoder/*/feed_forward/norm/*", "encoder.layer.*.output.LayerNorm.*"}},
      .unused = {"pooler.dense.weight", "pooler.dense.bias"}};
  family.tensors.insert(family.tensors.end(), heads.begin(), heads.end());
  return family;
}

/// RoBERTa's positions begin after the id of its padding token, and max_position_embeddings counts all rows.
void read_position_offset(const nlohmann::json& config, ModelConfig& model) {
  model.position_offset = value_at(config, "pad_token_id", 1).get<int32_t>() + int64_t{1};
  model.max_positions -= model.position_offset;
}

void write_position_offset(const ModelConfig& model, nlohmann::json& config) {
  const int64_t offset = model.position_offset > 0 ? model.position_offset : 2;
  config["pad_token_id"] = offset - 1;
  config["max_position_embeddings"] = model.max_positions + offset;
}

/// RoBERTa's masked-LM head has GELU, whatever the layers have.
void require_gelu(const nlohmann::json& /*config*/, ModelConfig& model) {
  if (model.activation != Activation::gelu)
    throw InputError("hidden_act is not gelu, which RoBERTa's head has");
}

Family roberta_named(const std::string& name, const std::string& model_type, const std::string& class_stem,
                     int64_t vocabulary) {
  Family family = bert_base_model(vocabulary, {{"output/transform/*", "lm_head.dense.*"},
                                               {"output/transform/norm/*", "lm_head.layer_norm.*"},
                                               {"output/weight", "lm_head.decoder.weight"},
                                               {"output/bias", "lm_head.bias"},
                                               {"output/pooler/*", "classifier.dense.*"},
                                               {"output/classifier/*", "classifier.out_proj.*"}});
  family.name = name;
  family.model_type = model_type;
  family.language_model_class = class_stem + "ForMaskedLM";
  family.classifier_class = class_stem + "ForSequenceClassification";
  family.tokenizer_class = class_stem + "Tokenizer";
  family.keys.push_back({read_position_offset, write_position_offset});
  family.keys.push_back({require_gelu, config_key::written("hidden_act", "gelu").write});
  family.prefix = "roberta.";
  family.copies = {{"lm_head.bias", {"lm_head.decoder.bias"}}};
  family.needs_padding_token = true;
  return family;
}

}  // namespace

Family bert_family() {
  Family family =
      bert_base_model(30522, {{"output/transform/*", "cls.predictions.transform.dense.*"},
                              {"output/transform/norm/*", "cls.predictions.transform.LayerNorm.*"},
                              {"output/weight", "cls.predictions.decoder.weight"},
                              {"output/bias", "cls.predictions.bias"},
                              {"output/pooler/*", "pooler.dense.*"},
                              {"output/classifier/*", "classifier.*"}});
  family.name = "BERT";
  family.model_type = "bert";
  family.language_model_class = "BertForMaskedLM";
  family.classifier_class = "BertForSequenceClassification";
  family.tokenizer_class = "BertTokenizer";
  family.prefix = "bert.";
  family.copies = {{"cls.predictions.bias", {"cls.predictions.decoder.bias"}}};
  return family;
}

Family roberta_family() { return roberta_named("RoBERTa", "roberta", "Roberta", 50265); }

Family xlm_roberta_family() { return roberta_named("XLM-R", "xlm-roberta", "XLMRoberta", 30522); }

Family distilbert_family() {
  using namespace config_key;
  using C = ModelConfig;
  ModelConfig settings = bert_settings();
  settings.pooler_activation = Activation::relu;
  return {
      .name = "DistilBERT",
      .model_type = "distilbert",
      .language_model_class = "DistilBertForMaskedLM",
      .classifier_class = "DistilBertForSequenceClassification",
      .tokenizer_class = "DistilBertTokenizer",
      .settings = settings,
      .keys = {size("vocab_size", &C::vocabulary, 30522), size("n_layers", &C::encoder_layers, 6),
               size("dim", &C::d_model, 768), size("n_heads", &C::heads, 12),
               size("hidden_dim", &C::d_ff, 3072), size("max_position_embeddings", &C::max_positions, 512),
               activation("activation", "gelu"), number("dropout", &C::dropout, 0.1),
               number("attention_dropout", &C::attention_dropout, 0.1),
               flag("tie_word_embeddings", &C::tied_output, true)},
      .prefix = "distilbert.",
      .base_modules = {"embeddings", "transformer"},
      .tensors = {{"embedding", "embeddings.word_embeddings.weight"},
                  {"encoder/positions", "embeddings.position_embeddings.weight"},
                  {"encoder/input/norm/*", "embeddings.LayerNorm.*"},
                  {"encoder/*/self_attention/query/*", "transformer.layer.*.attention.q_lin.*"},
                  {"encoder/*/self_attention/key/*", "transformer.layer.*.attention.k_lin.*"},
                  {"encoder/*/self_attention/value/*", "transformer.layer.*.attention.v_lin.*"},
                  {"encoder/*/self_attention/output/*", "transformer.layer.*.attention.out_lin.*"},
                  {"encoder/*/self_attention/norm/*", "transformer.layer.*.sa_layer_norm.*"},
                  {"encoder/*/feed_forward/up/*", "transformer.layer.*.ffn.lin1.*"},
                  {"encoder/*/feed_forward/down/*", "transformer.layer.*.ffn.lin2.*"},
                  {"encoder/*/feed_forward/norm/*", "transformer.layer.*.output_layer_norm.*"},
                  {"output/transform/*", "vocab_transform.*"},
                  {"output/transform/norm/*", "vocab_layer_norm.*"},
                  {"output/weight", "vocab_projector.weight"},
                  {"output/bias", "vocab_projector.bias"},
                  {"output/pooler/*", "pre_classifier.*"},
                  {"output/classifier/*", "classifier.*"}}};
}

}  // namespace heddle
