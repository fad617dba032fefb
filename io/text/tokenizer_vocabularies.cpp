#include "io/text/tokenizer_vocabularies.hpp"

#include <sentencepiece_processor.h>

#include <nlohmann/json.hpp>
#include <unordered_set>

#include "io/text/piece_file.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// There is about one for each of the `tokens`. Padding, bytes and special tokens have none.
std::vector<std::string> lines_of_file(const TokenizerFiles& files, const std::string& name, int64_t tokens) {
  constexpr int64_t most_without_a_line = 1024;
  std::string_view text = files.text(name);
  if (utf8(code_points(text)) != text) throw InputError("{} is not valid UTF-8; download it again", name);
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    lines.emplace_back(line.substr(0, line.find_last_not_of("\r \t") + 1));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  if (!files.text(name).ends_with('\n') && std::ssize(lines) + most_without_a_line < tokens) {
    throw InputError("{} is cut short: it has {} lines for {} tokens; download it again", name, lines.size(),
                     tokens);
  }
  return lines;
}

}  // namespace

nlohmann::json word_piece_vocabulary(const TokenizerFiles& files) {
  nlohmann::json ids = nlohmann::json::object();
  for (int32_t id = 0; const std::string& line : lines_of_file(files, "vocab.txt", files.size))
    ids[line] = id++;
  ids.erase("");
  return {{"vocab", std::move(ids)}};
}

nlohmann::json bpe_vocabulary(const TokenizerFiles& files) {
  files.text("vocab.json");
  nlohmann::json ids = files.object("vocab.json");
  std::vector<std::string> merges = lines_of_file(files, "merges.txt", std::ssize(ids));
  std::erase_if(merges, [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
  return {{"vocab", std::move(ids)}, {"merges", merges}};
}

nlohmann::json piece_vocabulary(const TokenizerFiles& files, const PieceVocabulary& form) {
  using nlohmann::json;
  const std::string& bytes = files.text(form.file);
  if (!sentencepiece::SentencePieceProcessor().LoadFromSerializedProto(bytes).ok())
    throw InputError("{} is not a SentencePiece model, or is damaged; download it again", form.file);
  const PieceFile file(bytes);
  std::vector<PieceFile::Piece> pieces = file.pieces;
  if (form.has_fairseq_ids) {
    pieces.erase(pieces.begin(), pieces.begin() + std::min<int64_t>(3, std::ssize(pieces)));
    pieces.insert(pieces.begin(), {{"<s>"}, {"<pad>"}, {"</s>"}, {"<unk>"}});
  }
  for (const std::string& name : form.appended) pieces.push_back({name});

  json found = {{"vocab", json::array()}, {"normalizer", nullptr}};
  for (const PieceFile::Piece& piece : pieces)
    found["vocab"].push_back(json::array({piece.text, piece.score}));
  if (const std::string_view map = file.character_map(); !map.empty()) {
    found["normalizer"] = {
        {"type", "Precompiled"},
        {"precompiled_charsmap", json::binary(std::vector<uint8_t>(map.begin(), map.end()))}};
  }
  if (!form.is_bpe) return found;
  // Any two pieces that spell a third are merged, in the order of the ids that they make.
  std::unordered_set<std::string_view> known;
  for (const PieceFile::Piece& piece : pieces) known.insert(piece.text);
  json& merges = found["merges"] = json::array();
  for (const auto& [text, score, kind] : pieces) {
    for (size_t cut = 1; cut < text.size(); ++cut) {
      if (known.contains(text.substr(0, cut)) && known.contains(text.substr(cut)))
        merges.push_back(json::array({text.substr(0, cut), text.substr(cut)}));
    }
  }
  return found;
}

}  // namespace heddle
