/// A decoder as transformers' GPT2LMHeadModel. GPT-2 does not scale its embeddings, so its embedding matrix
/// is ours times √d_model, and the last norm is divided by as much.
#include "model/exchange/family.hpp"

namespace heddle {

namespace {

constexpr const char* gpt2_embeddings = "transformer.wte.weight";
constexpr const char* gpt2_positions = "transformer.wpe.weight";

nlohmann::json gpt2_config(const ModelConfig& model, int32_t eos) {
  return {{"n_layer", model.decoder_layers},
          {"n_embd", model.d_model},
          {"n_head", model.heads},
          {"n_inner", model.d_ff},
          {"n_positions", model.max_positions},
          {"activation_function", activation_name(model)},
          {"layer_norm_epsilon", model.norm_epsilon},
          {"embd_pdrop", model.dropout},
          {"resid_pdrop", model.dropout},
          {"attn_pdrop", model.attention_dropout},
          {"bos_token_id", eos}};
}

void complete_gpt2(const ModelConfig& model, const Vocabulary& vocabulary, ExportedFiles& files) {
  const int32_t eos = vocabulary.eos();
  // Our text starts behind a zero vector and GPT-2's behind EOS, whose row the first position subtracts
  // again.
  LazyTensor& positions = files.tensors.try_emplace(gpt2_positions, sinusoid_matrix(model)).first->second;
  positions.values = [positions, embeddings = files.tensors.at(gpt2_embeddings), eos, width = model.d_model] {
    std::vector<float> values = positions.values();
    const std::vector<float> rows = embeddings.values();
    for (int64_t f = 0; f < width; ++f) values[f] -= rows[eos * width + f];
    return values;
  };
  add_tokenizer_json(vocabulary, model, files);
  nlohmann::json& generation = files.json_files["generation_config.json"];
  for (const char* key : {"bos_token_id", "eos_token_id", "pad_token_id"}) generation[key] = eos;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary.is_text(id) && id != eos) generation["suppress_tokens"].push_back(id);
  }
}

}  // namespace

Family gpt2_family() {
  using enum Transform;
  return {.name = "GPT-2",
          .model_type = "gpt2",
          .architecture = "GPT2LMHeadModel",
          .carries = {"model.vocabulary", "model.decoder-layers", "model.d-model", "model.heads",
                      "model.d-ff", "model.dropout", "model.attention-dropout", "model.max-positions",
                      "model.positions learned", "model.activation gelu", "model.activation swish"},
          .fixes = {.encoder_layers = 0, .norm = NormPlace::pre, .kind = ModelKind::decoder},
          .tensors = {{"embedding", gpt2_embeddings, times_root_d_model},
                      {"decoder/positions", gpt2_positions},
                      {"decoder/*/self_attention/norm/*", "transformer.h.*.ln_1.*"},
                      {"decoder/*/self_attention/query/*", "transformer.h.*.attn.c_attn.*", transpose},
                      {"decoder/*/self_attention/key/*", "transformer.h.*.attn.c_attn.*", transpose},
                      {"decoder/*/self_attention/value/*", "transformer.h.*.attn.c_attn.*", transpose},
                      {"decoder/*/self_attention/output/*", "transformer.h.*.attn.c_proj.*", transpose},
                      {"decoder/*/feed_forward/norm/*", "transformer.h.*.ln_2.*"},
                      {"decoder/*/feed_forward/up/*", "transformer.h.*.mlp.c_fc.*", transpose},
                      {"decoder/*/feed_forward/down/*", "transformer.h.*.mlp.c_proj.*", transpose},
                      {"decoder/norm/*", "transformer.ln_f.*", over_root_d_model}},
          .config_of = gpt2_config,
          .complete = complete_gpt2};
}

}  // namespace heddle
