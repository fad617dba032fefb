/// A BPE vocabulary in the form of Hugging Face's tokenizers library.
#include <unordered_set>

#include "io/text/piece_file.hpp"
#include "model/exchange/family.hpp"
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

/// A decoder reads EOS before a text, and an encoder after it.
json framing(const Vocabulary& vocabulary, ModelKind kind) {
  const std::string& eos = vocabulary.piece(vocabulary.eos());
  const json mark = {{"SpecialToken", {{"id", eos}, {"type_id", 0}}}};
  json pair;
  for (const char* name : {"A", "B"}) {
    const json text = {{"Sequence", {{"id", name}, {"type_id", 0}}}};
    pair.push_back(kind == ModelKind::decoder ? mark : text);
    pair.push_back(kind == ModelKind::decoder ? text : mark);
  }
  return {{"type", "TemplateProcessing"},
          {"single", json::array({pair[0], pair[1]})},
          {"pair", pair},
          {"special_tokens", {{eos, {{"id", eos}, {"ids", {vocabulary.eos()}}, {"tokens", {eos}}}}}}};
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

json tokenizer_of(const Vocabulary& vocabulary, const PieceFile& file, ModelKind kind) {
  json ids;
  for (int32_t id = 0; id < vocabulary.size(); ++id) ids[vocabulary.piece(id)] = id;
  const std::string tags = pattern_of_tags(file.pieces);
  json decoders = json::array({replacing(space_mark, " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}});
  // transformers decodes what a decoder adds by itself, and appends that to the prompt, so its first space
  // must stay.
  if (kind == ModelKind::encoder && file.adds_a_space())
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
          {"post_processor", framing(vocabulary, kind)},
          {"decoder", {{"type", "Sequence"}, {"decoders", decoders}}}};
}

}  // namespace

void add_tokenizer_json(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files) {
  files.other_files["vocabulary.spm"] = vocabulary.bytes();
  const PieceFile file(vocabulary.bytes());
  if (!file.is_bpe() || file.rewrites_text() || !file.source.empty()) {
    warn(
        "the vocabulary is not plain BPE, as prepare learns it, so there is no tokenizer.json; encode with "
        "SentencePiece and vocabulary.spm");
    return;
  }
  files.json_files["tokenizer.json"] = tokenizer_of(vocabulary, file, model.kind);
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
  } else {
    settings.update({{"bos_token", eos}, {"padding_side", "left"}});
  }
}

}  // namespace heddle
