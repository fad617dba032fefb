#include "io/text/vocabulary.hpp"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <array>
#include <optional>

#include "io/text/piece_file.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using sentencepiece::SentencePieceProcessor;

/// SentencePiece writes a space as U+2581, and lets no piece hold U+2585. They differ in their last byte.
constexpr std::string_view space_mark = "\u2581";
constexpr std::string_view unknown_mark = "\u2585";

void check(const sentencepiece::util::Status& status) {
  if (!status.ok()) throw Error("SentencePiece failed: {}", status.message());
}

int32_t byte_piece(const SentencePieceProcessor& pieces, char byte) {
  return pieces.PieceToId(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte)));
}

std::vector<int32_t> encode_plainly(const SentencePieceProcessor& pieces, std::string_view text) {
  std::vector<int32_t> ids;
  check(pieces.Encode(text, &ids));
  return ids;
}

/// A typed U+2581 would come back as a space, unless it is spelled in byte pieces. U+2585 always is, so it
/// stands in, and its last byte piece is then put right.
std::vector<int32_t> encode_keeping_space_marks(const SentencePieceProcessor& pieces, std::string text) {
  std::string last_bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view letter = std::string_view(text).substr(i, 3);
    if (letter == space_mark || letter == unknown_mark) {
      last_bytes += std::exchange(text[i + 2], unknown_mark[2]);
    }
  }
  std::vector<int32_t> ids = encode_plainly(pieces, text);
  std::array<int32_t, 3> stand_in{};
  std::ranges::transform(unknown_mark, stand_in.begin(), [&](char byte) { return byte_piece(pieces, byte); });
  auto at = ids.begin();
  for (const char last_byte : last_bytes) {
    at = std::search(at, ids.end(), stand_in.begin(), stand_in.end());
    if (at == ids.end()) break;
    at += 2;
    *at = byte_piece(pieces, last_byte);
  }
  return ids;
}

}  // namespace

std::string sentinel_piece(size_t number) { return fmt::format("<extra_id_{}>", number); }

struct Vocabulary::Model {
  std::string bytes;
  SentencePieceProcessor pieces;
  std::optional<Vocabulary> source;  ///< both or neither
  std::optional<Vocabulary> target;

  std::vector<int32_t> encode(std::string_view line, const std::optional<Vocabulary>& side) const;
  std::vector<int32_t> look_up(std::string_view text, const SentencePieceProcessor& cutter) const;
};

std::vector<int32_t> Vocabulary::Model::encode(std::string_view line,
                                               const std::optional<Vocabulary>& side) const {
  if (is_blank_line(line)) return {};
  const std::string text = canonical(line);
  if (side) return look_up(text, side->model_->pieces);
  const bool keep_marks = text.find(space_mark) != std::string::npos && pieces.IsByte(byte_piece(pieces, 0));
  return keep_marks ? encode_keeping_space_marks(pieces, text) : encode_plainly(pieces, text);
}

/// OPUS-MT's models are told their target language by a first piece such as >>fra<<, which no cutter knows.
std::vector<int32_t> Vocabulary::Model::look_up(std::string_view text,
                                                const SentencePieceProcessor& cutter) const {
  std::vector<int32_t> ids;
  const std::string_view tag = text.substr(0, text.find("<<") + 2);
  if (tag.starts_with(">>") && !pieces.IsUnknown(pieces.PieceToId(tag))) {
    ids.push_back(pieces.PieceToId(tag));
    text.remove_prefix(tag.size());
  }
  std::vector<std::string> cut;
  check(cutter.Encode(text, &cut));
  for (const std::string& piece : cut) ids.push_back(pieces.PieceToId(piece));
  return ids;
}

Vocabulary::Vocabulary(std::string model_bytes, const std::string& origin) {
  auto model = std::make_shared<Model>();
  model->bytes = std::move(model_bytes);
  if (!model->pieces.LoadFromSerializedProto(model->bytes).ok()) {
    throw InputError(
        "{} is not a SentencePiece model, or is damaged; give the .model file, and not a list of pieces",
        origin);
  }
  if (model->pieces.eos_id() < 0) {
    throw InputError("{} has no end-of-sentence piece; train it again without --eos_id=-1", origin);
  }
  if (const PieceFile file(model->bytes); !file.source.empty()) {
    model->source.emplace(std::string(file.source), origin);
    model->target.emplace(std::string(file.target), origin);
  }
  model_ = std::move(model);
}

const std::string& Vocabulary::bytes() const { return model_->bytes; }
int32_t Vocabulary::size() const { return model_->pieces.GetPieceSize(); }
int32_t Vocabulary::eos() const { return model_->pieces.eos_id(); }
int32_t Vocabulary::unknown() const { return model_->pieces.unk_id(); }
const std::string& Vocabulary::piece(int32_t id) const { return model_->pieces.IdToPiece(id); }

std::optional<int32_t> Vocabulary::find(std::string_view piece) const {
  const int32_t id = model_->pieces.PieceToId(piece);
  return id == unknown() ? std::nullopt : std::optional(id);
}

std::string Vocabulary::source_file() const { return model_->source.value_or(*this).bytes(); }
std::string Vocabulary::target_file() const { return model_->target.value_or(*this).bytes(); }

std::vector<int32_t> Vocabulary::encode(std::string_view line) const {
  return model_->encode(line, model_->source);
}
std::vector<int32_t> Vocabulary::encode_target(std::string_view line) const {
  return model_->encode(line, model_->target);
}

/// No piece holds U+2585, so nothing merges with it.
std::vector<int32_t> Vocabulary::encode_sequel(std::string_view text) const {
  std::vector<int32_t> ids = encode_target(fmt::format("{}{}", unknown_mark, text));
  ids.erase(ids.begin(), ids.begin() + std::ssize(encode_target(unknown_mark)));
  return ids;
}

std::string Vocabulary::decode(std::span<const int32_t> ids) const {
  for (const int32_t id : ids) {
    if (id < 0 || id >= size()) throw Error("there is no piece {} in a vocabulary of {}", id, size());
  }
  std::string text;
  check(model_->pieces.Decode(std::vector(ids.begin(), ids.end()), &text));
  std::ranges::replace_if(
      text, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return utf8(code_points(text));
}

bool Vocabulary::is_text(int32_t id) const {
  return !model_->pieces.IsUnknown(id) && !model_->pieces.IsControl(id);
}
bool Vocabulary::is_blank(int32_t id) const { return is_blank_line(decode({&id, 1})); }
bool Vocabulary::starts_word(int32_t id) const { return piece(id).starts_with(space_mark); }

std::span<const int32_t> Vocabulary::first_words(std::span<const int32_t> ids, size_t most) const {
  if (ids.size() <= most) return ids;
  for (size_t end = most; end > 0; --end) {
    if (starts_word(ids[end])) return ids.first(end);
  }
  // The later bytes of a character are those from 0x80 to 0xBF.
  for (size_t end = most; end > 0; --end) {
    const std::string& next = piece(ids[end]);
    if (!model_->pieces.IsByte(ids[end]) || next < "<0x80>" || next > "<0xBF>") return ids.first(end);
  }
  return ids.first(most);
}

bool Vocabulary::same_pieces(const Vocabulary& other) const {
  if (size() != other.size() || eos() != other.eos()) return false;
  for (int32_t id = 0; id < size(); ++id) {
    if (piece(id) != other.piece(id)) return false;
  }
  return true;
}

std::string canonical(std::string_view line) {
  std::string text = composed(line);
  std::ranges::replace(text, '\t', ' ');
  return text;
}

}  // namespace heddle
