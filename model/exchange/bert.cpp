/// An encoder as transformers' BertForMaskedLM. BERT does not scale its embeddings, so its embedding matrix
/// is ours times √d_model, and the last norm is divided by as much.
#include "model/exchange/family.hpp"

namespace heddle {

namespace {

constexpr int64_t token_types = 2;
constexpr const char* bert_positions = "bert.embeddings.position_embeddings.weight";
constexpr const char* bert_logit_bias = "cls.predictions.bias";

nlohmann::json bert_config(const ModelConfig& model, int32_t /*eos*/) {
  return {{"num_hidden_layers", model.encoder_layers},
          {"hidden_size", model.d_model},
          {"num_attention_heads", model.heads},
          {"intermediate_size", model.d_ff},
          {"max_position_embeddings", model.max_positions},
          {"type_vocab_size", token_types},
          {"hidden_act", activation_name(model)},
          {"layer_norm_eps", model.norm_epsilon},
          {"hidden_dropout_prob", model.dropout},
          {"attention_probs_dropout_prob", model.attention_dropout},
          {"pad_token_id", nullptr}};
}

void complete_bert(const ModelConfig& model, const Vocabulary& vocabulary, ExportedFiles& files) {
  files.tensors.try_emplace(bert_positions, sinusoid_matrix(model));
  files.tensors.try_emplace(bert_logit_bias, zeros({model.vocabulary}));
  files.tensors["bert.embeddings.token_type_embeddings.weight"] = zeros({token_types, model.d_model});
  add_tokenizer_json(vocabulary, model, files);
}

}  // namespace

Family bert_family() {
  using enum Transform;
  return {
      .name = "BERT",
      .model_type = "bert",
      .architecture = "BertForMaskedLM",
      .carries = {"model.vocabulary", "model.encoder-layers", "model.d-model", "model.heads", "model.d-ff",
                  "model.dropout", "model.attention-dropout", "model.max-positions",
                  "model.positions learned", "model.activation gelu", "model.activation swish",
                  "model.output-bias"},
      .fixes = {.decoder_layers = 0, .kind = ModelKind::encoder},
      .tensors = {{"embedding", "bert.embeddings.word_embeddings.weight", times_root_d_model},
                  {"encoder/positions", bert_positions},
                  {"encoder/input/norm/*", "bert.embeddings.LayerNorm.*"},
                  {"encoder/*/self_attention/query/*", "bert.encoder.layer.*.attention.self.query.*"},
                  {"encoder/*/self_attention/key/*", "bert.encoder.layer.*.attention.self.key.*"},
                  {"encoder/*/self_attention/value/*", "bert.encoder.layer.*.attention.self.value.*"},
                  {"encoder/*/self_attention/output/*", "bert.encoder.layer.*.attention.output.dense.*"},
                  {"encoder/*/self_attention/norm/*", "bert.encoder.layer.*.attention.output.LayerNorm.*"},
                  {"encoder/*/feed_forward/up/*", "bert.encoder.layer.*.intermediate.dense.*"},
                  {"encoder/*/feed_forward/down/*", "bert.encoder.layer.*.output.dense.*"},
                  {"encoder/*/feed_forward/norm/*", "bert.encoder.layer.*.output.LayerNorm.*"},
                  {"output/transform/*", "cls.predictions.transform.dense.*"},
                  {"output/transform/norm/*", "cls.predictions.transform.LayerNorm.*", over_root_d_model},
                  {"output/bias", bert_logit_bias}},
      .config_of = bert_config,
      .complete = complete_bert};
}

}  // namespace heddle
