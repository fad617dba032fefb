#include "io/text/merges.hpp"

#include <bit>
#include <unordered_map>
#include <utility>

#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Of a protocol buffer. SentencePiece's interface tells neither a model's type, nor which pieces a user
/// defined.
struct Field {
  uint64_t number = 0;
  uint64_t value = 0;      ///< if it is a number
  std::string_view bytes;  ///< if it is text or a message
};

/// SentencePiece has parsed the same bytes, so they are whole.
std::vector<Field> fields_of(std::string_view message) {
  enum Wire : uint64_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
  const auto take = [&](size_t count) {
    const std::string_view taken = message.substr(0, count);
    message.remove_prefix(taken.size());
    return taken;
  };
  const auto take_varint = [&] {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !message.empty(); shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(take(1).front());
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    return value;
  };
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t tag = take_varint();
    const uint64_t wire = tag % 8;
    Field& field = fields.emplace_back(Field{tag / 8});
    if (wire == varint) field.value = take_varint();
    if (wire == sized) field.bytes = take(take_varint());
    if (wire != fixed32 && wire != fixed64) continue;
    for (int shift = 0; const char byte : take(wire == fixed32 ? 4 : 8)) {
      field.value |= uint64_t{static_cast<uint8_t>(byte)} << std::exchange(shift, shift + 8);
    }
  }
  return fields;
}

struct Piece {
  int32_t id;
  float score;  ///< the higher, the sooner it is merged
};

/// By their text.
using Pieces = std::unordered_map<std::string_view, Piece>;

/// Those that take part in merges. The numbers are those of sentencepiece_model.proto.
Pieces ordinary_pieces(std::string_view model) {
  enum : uint64_t { model_piece = 1, model_trainer = 2, trainer_type = 3, bpe = 2 };
  enum : uint64_t { piece_text = 1, piece_score = 2, piece_type = 3, ordinary = 1 };
  const auto find = [](const Field& message, uint64_t number) {
    std::optional<Field> last;
    for (const Field& field : fields_of(message.bytes)) {
      if (field.number == number) last = field;
    }
    return last.value_or(Field{});
  };
  Pieces pieces;
  bool is_bpe = false;
  for (int32_t id = 0; const Field& field : fields_of(model)) {
    if (field.number == model_trainer) is_bpe |= find(field, trainer_type).value == bpe;
    if (field.number != model_piece) continue;
    const Piece piece{id++, std::bit_cast<float>(static_cast<uint32_t>(find(field, piece_score).value))};
    if (find(field, piece_type).value <= ordinary) pieces.emplace(find(field, piece_text).bytes, piece);
  }
  if (is_bpe) return pieces;
  throw InputError(
      "data.split-pieces undoes BPE's merges, but this dataset's vocabulary is not BPE; leave it at 0, or "
      "prepare "
      "the data with --vocab-size");
}

/// Encodes the text as SentencePiece does, the best merge first and of equals the leftmost, until two are
/// left.
std::optional<Parents> last_merge(std::string_view text, const Pieces& pieces) {
  std::vector<std::string_view> parts;
  for (const char32_t letter : code_points(text)) {
    parts.push_back(text.substr(0, utf8(std::u32string(1, letter)).size()));
    text.remove_prefix(parts.back().size());
  }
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
  const Pieces pieces = ordinary_pieces(vocabulary.bytes());
  std::vector<std::optional<Parents>> parents(vocabulary.size());
  for (const auto& [text, piece] : pieces) parents.at(piece.id) = last_merge(text, pieces);
  return parents;
}

}  // namespace heddle
