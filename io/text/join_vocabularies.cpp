/// Joins a source and a target vocabulary into one SentencePiece model, which decodes as the target's does
/// and holds both files.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "io/text/piece_file.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Whether each id that text can have is the same in both.
bool numbers_alike(const Vocabulary& vocabulary, std::span<const std::string> pieces, int32_t eos) {
  if (vocabulary.size() != std::ssize(pieces) || vocabulary.eos() != eos) return false;
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.is_text(id) && vocabulary.piece(id) != pieces[id]) return false;
  }
  return true;
}

}  // namespace

Vocabulary join_vocabularies(const Vocabulary& source, const Vocabulary& target,
                             std::vector<std::string> pieces, int32_t eos, const std::string& origin) {
  using enum PieceFile::Kind;
  if (source.bytes() == target.bytes() && numbers_alike(target, pieces, eos)) return target;

  std::unordered_map<std::string_view, PieceFile::Piece> known;
  for (const Vocabulary* side : {&source, &target}) {
    for (const PieceFile::Piece& piece : PieceFile(side->bytes()).pieces) known[piece.text] = piece;
  }
  const std::unordered_set<std::string_view> numbered(pieces.begin(), pieces.end());
  for (const Vocabulary* side : {&source, &target}) {
    int32_t found = 0;
    for (int32_t id = 0; id < side->size(); ++id)
      found += side->is_text(id) && numbered.contains(side->piece(id)) ? 1 : 0;
    if (2 * found >= side->size()) continue;
    throw InputError("{} has only {} of the {} pieces that the {} is cut into; are the files of one model?",
                     origin, found, side->size(), side == &source ? "source" : "target");
  }
  PieceFile joined(target.bytes());
  joined.source = source.bytes();
  joined.target = target.bytes();
  joined.pieces.clear();
  for (std::string& text : pieces) {
    // SentencePiece takes no piece that is empty or holds a NUL.
    const bool vacant = text.empty() || text.find('\0') != std::string::npos;
    if (vacant) text = fmt::format("<unused {}>", joined.pieces.size());
    PieceFile::Piece piece = known.contains(text) ? known[text] : PieceFile::Piece{text};
    if (piece.kind == unknown || vacant || text == "<pad>" || text == pieces.at(eos)) piece.kind = control;
    if (text == target.piece(target.unknown())) piece.kind = unknown;
    joined.pieces.push_back(piece);
  }
  const auto count = [&](PieceFile::Kind kind) {
    return std::ranges::count(joined.pieces, kind, &PieceFile::Piece::kind);
  };
  if (count(unknown) == 0) throw InputError("{} has no piece {}", origin, target.piece(target.unknown()));
  if (count(byte) % 256 != 0) throw InputError("{} has only {} of the 256 byte pieces", origin, count(byte));
  return {joined.bytes(pieces.at(eos)), origin};
}

}  // namespace heddle
