/// A vocabulary as the files of transformers' MarianTokenizer, and heddle's search as its generation config.
#include "model/exchange/marian.hpp"
#include "model/inference/search.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

nlohmann::json ids_of_pieces(const Vocabulary& vocabulary) {
  nlohmann::json ids;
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

void marian::add_tokenizer(const Vocabulary& vocabulary, ExportedFiles& files) {
  files.json_files = {{"generation_config.json", generation_config(vocabulary, files.config)},
                      {"tokenizer_config.json", tokenizer_config(vocabulary, files.config)},
                      {"vocab.json", ids_of_pieces(vocabulary)}};
  files.other_files = {{"source.spm", vocabulary.source_file()}, {"target.spm", vocabulary.target_file()}};
}

}  // namespace heddle
