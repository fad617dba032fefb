#include "io/text/merges.hpp"

#include <unordered_map>

#include "io/text/piece_file.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

struct Piece {
  int32_t id;
  float score;  ///< the higher, the sooner it is merged
};

/// By their text.
using Pieces = std::unordered_map<std::string_view, Piece>;

/// Those that take part in merges.
Pieces ordinary_pieces(const PieceFile& file) {
  if (!file.is_bpe()) {
    throw InputError(
        "data.split-pieces undoes BPE's merges, but this dataset's vocabulary is not BPE; leave it at 0, or "
        "prepare the data with --vocab-size");
  }
  Pieces pieces;
  for (int32_t id = 0; id < std::ssize(file.pieces); ++id) {
    const auto& [text, score, kind] = file.pieces[id];
    if (kind == PieceFile::Kind::ordinary) pieces.emplace(text, Piece{id, score});
  }
  return pieces;
}

/// Encodes the text as SentencePiece does, the best merge first and of equals the leftmost, until two are
/// left.
std::optional<Parents> last_merge(std::string_view text, const Pieces& pieces) {
  std::vector<std::string_view> parts;
  for (; !text.empty(); text.remove_prefix(parts.back().size()))
    parts.push_back(text.substr(0, character_end(text, 0)));
  while (parts.size() > 2) {
    auto best = pieces.end();
    int64_t place = 0;
    for (int64_t i = 0; i + 1 < std::ssize(parts); ++i) {
      const auto merged = pieces.find({parts[i].data(), parts[i].size() + parts[i + 1].size()});
      if (merged == pieces.end() || (best != pieces.end() && merged->second.score <= best->second.score))
        continue;
      best = merged;
      place = i;
    }
    if (best == pieces.end()) return std::nullopt;
    parts[place] = {parts[place].data(), best->first.size()};
    parts.erase(parts.begin() + place + 1);
  }
  if (parts.size() < 2 || !pieces.contains(parts[0]) || !pieces.contains(parts[1])) return std::nullopt;
  return Parents{pieces.at(parts[0]).id, pieces.at(parts[1]).id};
}

}  // namespace

std::vector<std::optional<Parents>> parents_of_pieces(const Vocabulary& vocabulary) {
  if (vocabulary.is_imported())
    throw InputError(
        "tokens can be split at random only in a SentencePiece vocabulary, and this one is imported");
  const Pieces pieces = ordinary_pieces(PieceFile(vocabulary.bytes()));
  std::vector<std::optional<Parents>> parents(vocabulary.size());
  for (const auto& [text, piece] : pieces) parents.at(piece.id) = last_merge(text, pieces);
  return parents;
}

}  // namespace heddle
