/// GPT-2. Its linear layers keep their matrices transposed, and one of them gives queries, keys and values.
#include "model/families/family.hpp"

namespace heddle {

Family gpt2_family() {
  using namespace config_key;
  using enum Transform;
  using C = ModelConfig;
  const ConfigKey four_times_wider{
      [](const nlohmann::json& /*config*/, C& model) { model.d_ff = 4 * model.d_model; }};
  return {
      .name = "GPT-2",
      .model_type = "gpt2",
      .language_model_class = "GPT2LMHeadModel",
      .classifier_class = "GPT2ForSequenceClassification",
      .tokenizer_class = "GPT2Tokenizer",
      .settings = {.encoder_layers = 0,
                   .positions = Positions::learned,
                   .norm = NormPlace::pre,
                   .kind = ModelKind::decoder,
                   .embedding_scale = 1},
      .keys = {size("vocab_size", &C::vocabulary, 50257), size("n_layer", &C::decoder_layers, 12),
               size("n_embd", &C::d_model, 768), size("n_head", &C::heads, 12), four_times_wider,
               size("n_inner", &C::d_ff, std::nullopt), size("n_positions", &C::max_positions, 1024),
               activation("activation_function", "gelu_new"),
               number("layer_norm_epsilon", &C::norm_epsilon, 1e-5), number("embd_pdrop", &C::dropout, 0.1),
               number("resid_pdrop", &C::dropout, 0.1), number("attn_pdrop", &C::attention_dropout, 0.1),
               scale("scale_attn_weights", &C::attention_scale, true),
               flag("tie_word_embeddings", &C::tied_output, true), start_token("bos_token_id", 50256),
               only("scale_attn_by_inverse_layer_idx", false), only("add_cross_attention", false)},
      .eos = 50256,
      .prefix = "transformer.",
      .base_modules = {"wte", "wpe", "h", "ln_f"},
      .tensors = {{"embedding", "wte.weight"},
                  {"decoder/positions", "wpe.weight"},
                  {"decoder/*/self_attention/norm/*", "h.*.ln_1.*"},
                  {"decoder/*/self_attention/query/*", "h.*.attn.c_attn.*", transpose},
                  {"decoder/*/self_attention/key/*", "h.*.attn.c_attn.*", transpose},
                  {"decoder/*/self_attention/value/*", "h.*.attn.c_attn.*", transpose},
                  {"decoder/*/self_attention/output/*", "h.*.attn.c_proj.*", transpose},
                  {"decoder/*/feed_forward/norm/*", "h.*.ln_2.*"},
                  {"decoder/*/feed_forward/up/*", "h.*.mlp.c_fc.*", transpose},
                  {"decoder/*/feed_forward/down/*", "h.*.mlp.c_proj.*", transpose},
                  {"decoder/norm/*", "ln_f.*"},
                  {"output/weight", "lm_head.weight"},
                  {"output/classifier/weight", "score.weight"}}};
}

}  // namespace heddle
