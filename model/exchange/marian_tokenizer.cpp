/// A vocabulary in the form of transformers' MarianTokenizer.
#include "model/exchange/exported_tokenizer.hpp"
#include "model/families/their_vocabulary.hpp"
#include "model/inference/search.hpp"

namespace heddle {

namespace {

using nlohmann::json;

json ids_of_pieces(const Vocabulary& vocabulary, int32_t padding) {
  json ids;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    const bool clashes = id != padding && vocabulary.piece(id) == marian_padding;
    if (clashes && vocabulary.is_text(id)) {
      throw InputError("its tag {} is a Marian model's padding", marian_padding);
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
  ids[marian_padding] = padding;
  return ids;
}

json tokenizer_config(const Vocabulary& vocabulary, const json& config) {
  return {{"tokenizer_class", "MarianTokenizer"},
          {"eos_token", vocabulary.piece(vocabulary.eos())},
          {"unk_token", vocabulary.piece(vocabulary.unknown())},
          {"pad_token", marian_padding},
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
  for (int32_t id = 0; id < config["vocab_size"].get<int32_t>(); ++id) {
    if (id < vocabulary.size() && (vocabulary.is_text(id) || id == vocabulary.eos())) continue;
    generation["bad_words_ids"].push_back(json::array({id}));
  }
  return generation;
}

}  // namespace

void add_marian_tokenizer(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files) {
  const int32_t added = vocabulary.size();
  const int32_t padding = model.vocabulary > added ? added : vocabulary.find(marian_padding).value_or(added);
  files.config["pad_token_id"] = padding;
  files.config["forced_eos_token_id"] = vocabulary.eos();
  files.json_files = {{"generation_config.json", generation_config(vocabulary, files.config)},
                      {"tokenizer_config.json", tokenizer_config(vocabulary, files.config)},
                      {"vocab.json", ids_of_pieces(vocabulary, padding)}};
  files.other_files = {{"source.spm", vocabulary.source_file()}, {"target.spm", vocabulary.target_file()}};
}

}  // namespace heddle
