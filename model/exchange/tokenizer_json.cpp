/// A BPE vocabulary in the form of Hugging Face's tokenizers library.
#include <unordered_set>

#include "io/text/piece_file.hpp"
#include "model/exchange/exported_tokenizer.hpp"
#include "model/families/their_vocabulary.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using nlohmann::json;
using enum PieceFile::Kind;

constexpr const char* space_mark = "\u2581";

/// SentencePiece merges any two pieces that spell a third, the best score first.
json merges_of(std::vector<PieceFile::Piece> pieces) {
  std::erase_if(pieces, [](const PieceFile::Piece& piece) { return piece.kind != ordinary; });
  std::ranges::stable_sort(pieces, std::greater(), &PieceFile::Piece::score);
  std::unordered_set<std::string_view> known;
  for (const PieceFile::Piece& piece : pieces) known.insert(piece.text);
  json merges = json::array();
  for (const auto& [text, score, kind] : pieces) {
    for (size_t cut = 1; cut < text.size(); ++cut) {
      if (known.contains(text.substr(0, cut)) && known.contains(text.substr(cut))) {
        merges.push_back(json::array({text.substr(0, cut), text.substr(cut)}));
      }
    }
  }
  return merges;
}

json replacing(const char* pattern, const char* by) {
  return {{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", by}};
}

/// A decoder reads its start token before a text, and an encoder EOS after it.
json framing(const Vocabulary& vocabulary, const ModelConfig& model) {
  const bool decodes = model.kind == ModelKind::decoder;
  const int32_t id = decodes ? static_cast<int32_t>(model.start_token) : vocabulary.eos();
  const std::string& token = vocabulary.piece(id);
  json pair;
  for (const auto& [name, type] : {std::pair("A", 0), {"B", model.token_types > 1 ? 1 : 0}}) {
    const json mark = {{"SpecialToken", {{"id", token}, {"type_id", type}}}};
    const json text = {{"Sequence", {{"id", name}, {"type_id", type}}}};
    pair.push_back(decodes ? mark : text);
    pair.push_back(decodes ? text : mark);
  }
  return {{"type", "TemplateProcessing"},
          {"single", json::array({pair[0], pair[1]})},
          {"pair", pair},
          {"special_tokens", {{token, {{"id", token}, {"ids", {id}}, {"tokens", {token}}}}}}};
}

json normalizer_of(const PieceFile& file, ModelKind kind) {
  json steps = json::array({{{"type", "NFC"}}});
  if (!file.keeps_layout) steps.push_back(replacing(R"([\t\n])", " "));
  if (file.drops_spaces()) steps.push_back(replacing(" +", " "));
  // A mask stands for the space before it too.
  if (kind == ModelKind::encoder) steps.push_back(replacing(" (?=<mask>)", ""));
  if (file.drops_spaces()) steps.push_back(replacing(R"( \z)", ""));
  // Metaspace puts no space before a text that begins with one.
  if (!file.drops_spaces() && file.adds_a_space()) steps.push_back(replacing(R"(\A )", "  "));
  return {{"type", "Sequence"}, {"normalizers", steps}};
}

/// Matches any reserved tag, and of two the longer. Empty if there is none.
std::string pattern_of_tags(std::vector<PieceFile::Piece> pieces) {
  std::erase_if(pieces, [](const PieceFile::Piece& piece) { return piece.kind != user_defined; });
  std::ranges::stable_sort(pieces, std::greater(),
                           [](const PieceFile::Piece& piece) { return piece.text.size(); });
  std::string pattern;
  for (const PieceFile::Piece& tag : pieces) {
    if (!pattern.empty()) pattern += '|';
    for (const unsigned char byte : tag.text)
      pattern +=
          std::ispunct(byte) != 0 ? fmt::format("\\x{:02X}", byte) : std::string(1, static_cast<char>(byte));
  }
  return pattern;
}

/// Tags are split off here. As added tokens they would lose the space that goes before a text.
json pre_tokenizer_of(const PieceFile& file, const std::string& tags) {
  json spaces = {{"type", "Metaspace"},
                 {"replacement", space_mark},
                 {"prepend_scheme", file.adds_a_space() ? "first" : "never"},
                 {"split", file.drops_spaces() && tags.empty()}};
  if (tags.empty()) return spaces;
  const json split = {
      {"type", "Split"}, {"pattern", {{"Regex", tags}}}, {"behavior", "Isolated"}, {"invert", false}};
  return {{"type", "Sequence"}, {"pretokenizers", json::array({spaces, split})}};
}

json special_tokens_of(const Vocabulary& vocabulary) {
  json added = json::array();
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.is_text(id)) continue;
    added.push_back({{"id", id},
                     {"content", vocabulary.piece(id)},
                     {"special", true},
                     {"normalized", vocabulary.piece(id) == mask_token},
                     {"single_word", false},
                     {"lstrip", false},
                     {"rstrip", false}});
  }
  return added;
}

json tokenizer_of(const Vocabulary& vocabulary, const PieceFile& file, const ModelConfig& model) {
  const ModelKind kind = model.kind;
  json ids;
  for (int32_t id = 0; id < vocabulary.size(); ++id) ids[vocabulary.piece(id)] = id;
  const std::string tags = pattern_of_tags(file.pieces);
  json decoders = json::array({replacing(space_mark, " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}});
  // transformers decodes what a decoder adds by itself, and appends that to the prompt, so its first space
  // must stay.
  if (kind != ModelKind::decoder && file.adds_a_space())
    decoders.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  return {{"version", "1.0"},
          {"added_tokens", special_tokens_of(vocabulary)},
          {"normalizer", normalizer_of(file, kind)},
          {"pre_tokenizer", pre_tokenizer_of(file, tags)},
          {"model",
           {{"type", "BPE"},
            {"vocab", ids},
            {"merges", merges_of(file.pieces)},
            {"ignore_merges", !tags.empty()},
            {"byte_fallback", true},
            {"fuse_unk", true},
            {"unk_token", vocabulary.piece(vocabulary.unknown())}}},
          {"post_processor", framing(vocabulary, model)},
          {"decoder", {{"type", "Sequence"}, {"decoders", decoders}}}};
}

/// A decoder writes only text and EOS.
json generation_settings(const Vocabulary& vocabulary, const ModelConfig& model) {
  const int32_t eos = vocabulary.eos();
  json generation = {{model.has_source() ? "decoder_start_token_id" : "bos_token_id", model.start_token},
                     {"eos_token_id", eos},
                     {"pad_token_id", eos}};
  if (model.has_source()) generation["max_length"] = model.max_positions;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary.is_text(id) && id != eos) generation["suppress_tokens"].push_back(id);
  }
  return generation;
}

}  // namespace

void add_tokenizer_json(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files) {
  files.other_files[own_vocabulary_file] = vocabulary.bytes();
  if (model.kind != ModelKind::encoder)
    files.json_files["generation_config.json"] = generation_settings(vocabulary, model);
  // BERT would never train the embedding of its padding token.
  if (model.kind == ModelKind::encoder) files.config["pad_token_id"] = nullptr;
  if (model.has_source()) files.config["pad_token_id"] = vocabulary.eos();
  const PieceFile file(vocabulary.bytes());
  if (!file.is_bpe() || file.rewrites_text() || !file.source.empty()) {
    warn(
        "the vocabulary is not plain BPE, as prepare learns it, so there is no tokenizer.json; encode with "
        "SentencePiece and vocabulary.spm");
    return;
  }
  files.json_files["tokenizer.json"] = tokenizer_of(vocabulary, file, model);
  const std::string& eos = vocabulary.piece(vocabulary.eos());
  json& settings = files.json_files["tokenizer_config.json"] = {
      {"tokenizer_class", "PreTrainedTokenizerFast"},
      {"eos_token", eos},
      {"pad_token", eos},
      {"unk_token", vocabulary.piece(vocabulary.unknown())},
      {"model_max_length", model.max_positions},
      {"model_input_names", json::array({"input_ids", "attention_mask"})},
      {"clean_up_tokenization_spaces", false}};
  if (model.kind == ModelKind::encoder) {
    settings["mask_token"] = mask_token;
    if (model.token_types > 1) settings["model_input_names"].push_back("token_type_ids");
  } else if (model.kind == ModelKind::decoder) {
    settings.update(
        {{"bos_token", vocabulary.piece(static_cast<int32_t>(model.start_token))}, {"padding_side", "left"}});
  }
}

}  // namespace heddle
