#include "io/text/piece_file.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "io/text/protobuf.hpp"
#include "io/text/vocabulary.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

enum ModelField {
  model_piece = 1,
  model_trainer,
  model_normalizer,
  model_source = 200,
  model_target,
  model_layout
};
enum PieceField { piece_text = 1, piece_score, piece_kind };
enum NormalizerField {
  normalizer_name = 1,
  normalizer_rules,
  normalizer_adds_a_space,
  normalizer_drops_spaces
};
enum TrainerField { trainer_type = 3, trainer_byte_fallback = 35, trainer_eos = 47 };
constexpr int64_t bpe_type = 2;

bool is_unset_or_true(std::string_view message, int key) {
  const protobuf::Field field = protobuf::find(message, key);
  return field.key != key || field.value != 0;
}

}  // namespace

PieceFile::PieceFile(std::string_view bytes) {
  using protobuf::find;
  for (const protobuf::Field& field : protobuf::fields_of(bytes)) {
    if (field.key == model_trainer) training += field.bytes;
    if (field.key == model_normalizer) normalizer += field.bytes;
    if (field.key == model_source) source = field.bytes;
    if (field.key == model_target) target = field.bytes;
    if (field.key == model_layout) keeps_layout = field.value != 0;
    if (field.key != model_piece) continue;
    pieces.push_back({find(field.bytes, piece_text).bytes,
                      std::bit_cast<float>(static_cast<uint32_t>(find(field.bytes, piece_score).value)),
                      static_cast<Kind>(std::max<uint64_t>(1, find(field.bytes, piece_kind).value))});
  }
}

PieceFile PieceFile::empty_bpe() {
  using protobuf::field;
  return PieceFile(field(model_trainer, field(trainer_type, bpe_type)) +
                   field(model_normalizer, field(normalizer_name, "identity")));
}

bool PieceFile::is_bpe() const { return protobuf::find(training, trainer_type).value == bpe_type; }

bool PieceFile::has_byte_pieces() const { return std::ranges::count(pieces, Kind::byte, &Piece::kind) > 0; }

std::string_view PieceFile::character_map() const {
  return protobuf::find(normalizer, normalizer_rules).bytes;
}
bool PieceFile::rewrites_text() const { return !character_map().empty(); }

bool PieceFile::adds_a_space() const { return is_unset_or_true(normalizer, normalizer_adds_a_space); }
bool PieceFile::drops_spaces() const { return is_unset_or_true(normalizer, normalizer_drops_spaces); }

std::string PieceFile::layout_fields() {
  using protobuf::field;
  return field(model_normalizer, field(normalizer_drops_spaces, int64_t{0})) +
         field(model_layout, int64_t{1});
}

std::string PieceFile::bytes(std::string_view eos) const {
  using protobuf::field;
  std::string file;
  for (const auto& [text, score, kind] : pieces) {
    file += field(model_piece, field(piece_text, text) + field(piece_score, score) +
                                   field(piece_kind, static_cast<int64_t>(kind)));
  }
  const int64_t has_bytes = has_byte_pieces() ? 1 : 0;
  file += field(model_trainer, training + field(trainer_byte_fallback, has_bytes) + field(trainer_eos, eos));
  return file + field(model_normalizer, normalizer) + field(model_source, source) +
         field(model_target, target);
}

PieceFile piece_file_of(const Vocabulary& vocabulary) {
  if (vocabulary.is_imported())
    throw InputError("this needs a SentencePiece vocabulary, and the model's is an imported tokenizer");
  return PieceFile(vocabulary.bytes());
}

std::optional<char> byte_named(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace heddle
