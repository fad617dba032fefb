#include "model/exchange/marian.hpp"

#include "model/inference/search.hpp"

namespace heddle {

namespace {

using nlohmann::json;

/// The padding token's probability is then 0 in fp32, and the number itself still fits fp16.
constexpr float pad_logit = -1e4F;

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

/// A padding token follows all of ours.
json marian_config(const ModelConfig& model, int32_t eos) {
  const json ours = json::parse(to_json_text(model));
  json config = {{"is_encoder_decoder", true},
                 {"scale_embedding", true},
                 {"share_encoder_decoder_embeddings", true},
                 {"activation_dropout", 0.0},
                 {"forced_eos_token_id", eos},
                 {"pad_token_id", model.vocabulary},
                 {"decoder_start_token_id", model.vocabulary}};
  for (const auto& [their_key, our_key] : same_settings) config[their_key] = ours.at(our_key);
  config["vocab_size"] = config["decoder_vocab_size"] = model.vocabulary + 1;
  config["max_position_embeddings"] = std::max(model.max_positions, ModelConfig().max_positions);
  return config;
}

json ids_of_pieces(const Vocabulary& vocabulary) {
  json ids;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const bool clashes = vocabulary.piece(id) == marian::pad_piece;
    if (clashes && vocabulary.is_text(id)) {
      throw InputError("its tag {} is a Marian model's padding", marian::pad_piece);
    }
    if (vocabulary.piece(id).starts_with(">>") && vocabulary.piece(id).ends_with("<<") &&
        vocabulary.encode(vocabulary.piece(id)).size() > 1) {
      warn(
          "at the start of a line, transformers leaves out the space that heddle puts before {}; a tag such "
          "as <2de> is the same in both",
          vocabulary.piece(id));
    }
    ids[clashes ? fmt::format("<unused {}>", id) : vocabulary.piece(id)] = id;
  }
  ids[marian::pad_piece] = vocabulary.size();
  return ids;
}

json tokenizer_config(const Vocabulary& vocabulary, const json& config) {
  return {{"tokenizer_class", "MarianTokenizer"},
          {"eos_token", vocabulary.piece(vocabulary.eos())},
          {"unk_token", vocabulary.piece(vocabulary.unknown())},
          {"pad_token", marian::pad_piece},
          {"model_max_length", config["max_position_embeddings"]},
          {"separate_vocabs", false},
          {"clean_up_tokenization_spaces", false},
          // A typed </s> stays text.
          {"split_special_tokens", true}};
}

/// As heddle searches, as far as transformers can.
json generation_config(const Vocabulary& vocabulary, const json& config) {
  json generation = {{"num_beams", SearchSettings().beam}, {"max_length", config["max_position_embeddings"]}};
  for (const char* key : {"eos_token_id", "forced_eos_token_id", "pad_token_id", "decoder_start_token_id"}) {
    generation[key] = config[key];
  }
  for (int32_t id = 0; id <= vocabulary.size(); ++id) {
    if (id < vocabulary.size() && (vocabulary.is_text(id) || id == vocabulary.eos())) continue;
    generation["bad_words_ids"].push_back(json::array({id}));
  }
  return generation;
}

LazyTensor padded(const LazyTensor& tensor, const std::vector<int64_t>& shape, float fill) {
  return {shape, [=] {
            std::vector<float> values = tensor.values();
            values.resize(whole("", shape).size(), fill);
            return values;
          }};
}

/// The padding token's zero row is the vector that a target starts with.
void complete_marian(const ModelConfig& model, const Vocabulary& vocabulary, ExportedFiles& files) {
  LazyTensor& embeddings = files.tensors.at(marian::embeddings);
  LazyTensor& bias = files.tensors.try_emplace(marian::logit_bias, zeros({model.vocabulary})).first->second;
  embeddings = padded(embeddings, {model.vocabulary + 1, model.d_model}, 0);
  bias = padded(bias, {1, model.vocabulary + 1}, pad_logit);
  files.json_files = {{"generation_config.json", generation_config(vocabulary, files.config)},
                      {"tokenizer_config.json", tokenizer_config(vocabulary, files.config)},
                      {"vocab.json", ids_of_pieces(vocabulary)}};
  files.other_files = {{"source.spm", vocabulary.source_file()}, {"target.spm", vocabulary.target_file()}};
}

}  // namespace

/// Marian keeps all sines before all cosines. The order of the hidden features makes no other difference, so
/// they are reordered wherever a tensor has them.
Family marian_family() {
  constexpr Transform rows = Transform::deinterleave_rows;
  constexpr Transform cols = Transform::deinterleave_cols;
  return {.name = "Marian",
          .model_type = "marian",
          .architecture = "MarianMTModel",
          .carries = {"model.vocabulary", "model.encoder-layers", "model.decoder-layers", "model.d-model",
                      "model.heads", "model.d-ff", "model.dropout", "model.attention-dropout",
                      "model.max-positions", "model.activation gelu", "model.activation swish",
                      "model.output-bias"},
          .tensors = {{"embedding", marian::embeddings, cols},
                      {"*/*/self_attention/query/*", "model.*.layers.*.self_attn.q_proj.*", cols},
                      {"*/*/self_attention/key/*", "model.*.layers.*.self_attn.k_proj.*", cols},
                      {"*/*/self_attention/value/*", "model.*.layers.*.self_attn.v_proj.*", cols},
                      {"*/*/self_attention/output/*", "model.*.layers.*.self_attn.out_proj.*", rows},
                      {"*/*/self_attention/norm/*", "model.*.layers.*.self_attn_layer_norm.*", rows},
                      {"*/*/cross_attention/query/*", "model.*.layers.*.encoder_attn.q_proj.*", cols},
                      {"*/*/cross_attention/key/*", "model.*.layers.*.encoder_attn.k_proj.*", cols},
                      {"*/*/cross_attention/value/*", "model.*.layers.*.encoder_attn.v_proj.*", cols},
                      {"*/*/cross_attention/output/*", "model.*.layers.*.encoder_attn.out_proj.*", rows},
                      {"*/*/cross_attention/norm/*", "model.*.layers.*.encoder_attn_layer_norm.*", rows},
                      {"*/*/feed_forward/up/*", "model.*.layers.*.fc1.*", cols},
                      {"*/*/feed_forward/down/*", "model.*.layers.*.fc2.*", rows},
                      {"*/*/feed_forward/norm/*", "model.*.layers.*.final_layer_norm.*", rows},
                      {"output/bias", marian::logit_bias}},
          .config_of = marian_config,
          .complete = complete_marian};
}

ModelConfig marian::model_of(const json& config, const std::string& origin) {
  if (config.value("model_type", "") != "marian") {
    throw InputError("{}: model_type is '{}', and heddle imports only 'marian'", origin,
                     config.value("model_type", ""));
  }
  if (!config.value("share_encoder_decoder_embeddings", true)) {
    throw InputError(
        "{}: share_encoder_decoder_embeddings is false, and heddle has one embedding matrix for both "
        "languages",
        origin);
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

}  // namespace heddle
