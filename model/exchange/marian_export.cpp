#include "model/exchange/exported.hpp"
#include "model/exchange/marian.hpp"
#include "model/inference/search.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Its probability is then 0 in fp32, and the number itself still fits fp16.
constexpr float pad_logit = -1e4F;

nlohmann::json ids_of_pieces(const Vocabulary& vocabulary, const std::string& origin) {
  nlohmann::json ids;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const bool clashes = vocabulary.piece(id) == marian::pad_piece;
    if (clashes && vocabulary.is_text(id)) {
      throw InputError("{} cannot be exported: its tag {} is a Marian model's padding", origin,
                       marian::pad_piece);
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

nlohmann::json tokenizer_config(const Vocabulary& vocabulary, const nlohmann::json& config) {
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
nlohmann::json generation_config(const Vocabulary& vocabulary, const nlohmann::json& config) {
  nlohmann::json generation = {{"num_beams", SearchSettings().beam},
                               {"max_length", config["max_position_embeddings"]}};
  for (const char* key : {"eos_token_id", "forced_eos_token_id", "pad_token_id", "decoder_start_token_id"}) {
    generation[key] = config[key];
  }
  for (int32_t id = 0; id <= vocabulary.size(); ++id) {
    if (id < vocabulary.size() && (vocabulary.is_text(id) || id == vocabulary.eos())) continue;
    generation["bad_words_ids"].push_back(nlohmann::json::array({id}));
  }
  return generation;
}

}  // namespace

/// The padding piece comes last. Its zero row is the vector that a target starts with.
Exported as_marian(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary) {
  const nlohmann::json config = marian::config_of(model, vocabulary.eos(), stored.path());
  Exported exported{{{"config.json", config},
                     {"generation_config.json", generation_config(vocabulary, config)},
                     {"tokenizer_config.json", tokenizer_config(vocabulary, config)},
                     {"vocab.json", ids_of_pieces(vocabulary, stored.path())}},
                    {{"source.spm", vocabulary.source_file()}, {"target.spm", vocabulary.target_file()}}};
  std::map<std::string, TensorShard> ours;
  for (const TensorShard& weight : stored.weights()) {
    ours[marian::name_of(weight)] = weight;
    exported.shapes[marian::name_of(weight)] = weight.shape;
  }
  exported.shapes[marian::table] = {model.vocabulary + 1, model.d_model};
  exported.shapes[marian::logit_bias] = {1, model.vocabulary + 1};
  exported.values_of = [&stored, model, ours](const std::string& name) {
    std::vector<float> values(model.vocabulary);
    if (ours.contains(name)) {
      values.resize(ours.at(name).size());
      stored.read(ours.at(name), values);
      values = marian::reordered(ours.at(name), values, marian::Order::theirs);
    }
    if (name == marian::table) values.resize(values.size() + model.d_model);
    if (name == marian::logit_bias) values.push_back(pad_logit);
    return values;
  };
  return exported;
}

}  // namespace heddle
