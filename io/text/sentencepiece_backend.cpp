/// heddle's own vocabularies, and Marian's: a SentencePiece file.
#include <sentencepiece_processor.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "io/text/piece_file.hpp"
#include "io/text/unicode.hpp"
#include "io/text/vocabulary_backend.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using sentencepiece::SentencePieceProcessor;

/// SentencePiece writes a space as U+2581, and lets no piece hold U+2585. They differ in their last byte.
constexpr std::string_view space_mark = "\u2581";
constexpr std::string_view unknown_mark = "\u2585";

void check(const auto& status) {
  if (!status.ok()) throw Error("SentencePiece failed: {}", status.message());
}

int32_t byte_piece(const SentencePieceProcessor& processor, char byte) {
  return processor.PieceToId(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte)));
}

std::vector<int32_t> encode_plainly(const SentencePieceProcessor& processor, std::string_view text) {
  std::vector<int32_t> ids;
  check(processor.Encode(text, &ids));
  return ids;
}

/// A typed U+2581 would come back as a space, unless it is spelled in byte pieces. U+2585 always is, so it
/// stands in, and its last byte piece is then put right.
std::vector<int32_t> encode_keeping_space_marks(const SentencePieceProcessor& processor, std::string text) {
  std::string last_bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view letter = std::string_view(text).substr(i, 3);
    if (letter == space_mark || letter == unknown_mark) {
      last_bytes += std::exchange(text[i + 2], unknown_mark[2]);
    }
  }
  std::vector<int32_t> ids = encode_plainly(processor, text);
  std::array<int32_t, 3> stand_in{};
  std::ranges::transform(unknown_mark, stand_in.begin(),
                         [&](char byte) { return byte_piece(processor, byte); });
  auto at = ids.begin();
  for (const char last_byte : last_bytes) {
    at = std::search(at, ids.end(), stand_in.begin(), stand_in.end());
    if (at == ids.end()) break;
    at += 2;
    *at = byte_piece(processor, last_byte);
  }
  return ids;
}

bool has_byte_pieces(const SentencePieceProcessor& processor) {
  return processor.IsByte(byte_piece(processor, 0));
}

std::vector<int32_t> encode_at_once(const SentencePieceProcessor& processor, std::string text) {
  const bool keep_marks = text.find(space_mark) != std::string::npos && has_byte_pieces(processor);
  return keep_marks ? encode_keeping_space_marks(processor, std::move(text))
                    : encode_plainly(processor, text);
}

/// No piece holds U+2585, so nothing merges with it.
template <class Encode>
std::vector<int32_t> encode_behind_a_mark(std::string_view text, const Encode& encode) {
  std::vector<int32_t> ids = encode(fmt::format("{}{}", unknown_mark, text));
  ids.erase(ids.begin(), ids.begin() + std::ssize(encode(std::string(unknown_mark))));
  return ids;
}

class SentencePieceBackend final : public VocabularyBackend {
 public:
  SentencePieceBackend(std::string file_bytes, const std::string& origin);

  const std::string& piece(int32_t id) const override { return processor_.IdToPiece(id); }
  std::string token_bytes(int32_t id) const override;
  std::optional<int32_t> find(std::string_view name) const override;
  bool is_text(int32_t id) const override { return !processor_.IsUnknown(id) && !processor_.IsControl(id); }
  std::vector<std::string> tags() const override;

  std::vector<int32_t> encode(std::string_view line, Side side) const override;
  std::vector<int32_t> encode_continuation(std::string_view text) const override;
  std::vector<int32_t> encode_with_masks(std::string line) const override;
  std::string decode(std::span<const int32_t> ids) const override;

 private:
  size_t first_block(std::string_view text) const;
  std::vector<int32_t> look_up(std::string_view text, const SentencePieceProcessor& tokenizer) const;

  SentencePieceProcessor processor_;
  std::unique_ptr<SentencePieceBackend> source_;  ///< both or neither
  std::unique_ptr<SentencePieceBackend> target_;
  /// Each two characters that stand side by side in a piece. Only long texts need them.
  mutable std::unordered_set<std::u32string> neighbours_;
  mutable std::once_flag neighbours_found_;
};

SentencePieceBackend::SentencePieceBackend(std::string file_bytes, const std::string& origin) {
  bytes = std::move(file_bytes);
  if (!processor_.LoadFromSerializedProto(bytes).ok()) {
    throw InputError(
        "{} is not a SentencePiece model, or is damaged; give the .model file, and not a list of pieces",
        origin);
  }
  if (processor_.eos_id() < 0) {
    throw InputError("{} has no end-of-sentence piece; train it again without --eos_id=-1", origin);
  }
  size = processor_.GetPieceSize();
  eos = processor_.eos_id();
  unknown = processor_.unk_id();
  mask = find(mask_token);
  source_specials = target_specials = {.between = {eos}, .after = {eos}};
  const PieceFile file(bytes);
  keeps_layout = file.keeps_layout;
  if (!file.source.empty()) {
    source_ = std::make_unique<SentencePieceBackend>(std::string(file.source), origin);
    target_ = std::make_unique<SentencePieceBackend>(std::string(file.target), origin);
  }
}

std::string SentencePieceBackend::token_bytes(int32_t id) const {
  if (processor_.IsByte(id)) return {byte_named(piece(id)).value()};
  return boost::replace_all_copy(piece(id), space_mark, " ");
}

std::optional<int32_t> SentencePieceBackend::find(std::string_view name) const {
  const int32_t id = processor_.PieceToId(name);
  return id == unknown ? std::nullopt : std::optional(id);
}

std::vector<std::string> SentencePieceBackend::tags() const {
  std::vector<std::string> found;
  for (const PieceFile::Piece& one : PieceFile(bytes).pieces) {
    if (one.kind == PieceFile::Kind::user_defined) found.emplace_back(one.text);
  }
  return found;
}

/// SentencePiece takes about a hundred bytes for each byte that it encodes at once, so a long text goes in
/// blocks. A block ends between two characters that no piece joins, and the ids are then those of the whole.
/// Only where a long run has no such place, as one of a single letter, is it cut anyway.
size_t SentencePieceBackend::first_block(std::string_view text) const {
  constexpr size_t block_bytes = 1 << 13;
  constexpr size_t longest_block = 1 << 16;
  if (text.size() <= 2 * block_bytes) return text.size();
  std::call_once(neighbours_found_, [&] {
    for (int32_t id = 0; id < processor_.GetPieceSize(); ++id) {
      const std::u32string letters = code_points(processor_.IdToPiece(id));
      for (size_t i = 1; i < letters.size(); ++i) neighbours_.insert(letters.substr(i - 1, 2));
    }
  });
  for (size_t start = character_end(text, block_bytes), end = 0; start < text.size(); start = end) {
    end = character_end(text, start);
    // SentencePiece may drop a space that ends a text.
    if (text[start] == ' ') continue;
    std::u32string two = code_points(text.substr(start, character_end(text, end) - start));
    std::ranges::replace(two, U' ', U'\u2581');
    if (end >= longest_block || !neighbours_.contains(two)) return end;
  }
  return text.size();
}

std::vector<int32_t> SentencePieceBackend::encode(std::string_view line, Side side) const {
  if (is_blank_line(line)) return {};
  const std::string text = keeps_layout ? composed(line) : canonical(line);
  if (source_) return look_up(text, (side == Side::source ? source_ : target_)->processor_);
  size_t done = first_block(text);
  std::vector<int32_t> ids = encode_at_once(processor_, text.substr(0, done));
  while (done < text.size()) {
    const std::string_view rest = std::string_view(text).substr(done);
    const std::string_view block = rest.substr(0, first_block(rest));
    const std::vector<int32_t> more =
        encode_behind_a_mark(block, std::bind_front(encode_at_once, std::cref(processor_)));
    ids.insert(ids.end(), more.begin(), more.end());
    done += block.size();
  }
  return ids;
}

/// OPUS-MT's models are told their target language by a first token such as >>fra<<, which their
/// SentencePiece files lack.
std::vector<int32_t> SentencePieceBackend::look_up(std::string_view text,
                                                   const SentencePieceProcessor& tokenizer) const {
  std::vector<int32_t> ids;
  const std::string_view tag = text.substr(0, text.find("<<") + 2);
  if (tag.starts_with(">>") && !processor_.IsUnknown(processor_.PieceToId(tag))) {
    ids.push_back(processor_.PieceToId(tag));
    text.remove_prefix(tag.size());
  }
  std::vector<std::string> cut;
  check(tokenizer.Encode(text, &cut));
  for (const std::string& name : cut) ids.push_back(processor_.PieceToId(name));
  return ids;
}

std::vector<int32_t> SentencePieceBackend::encode_continuation(std::string_view text) const {
  return encode_behind_a_mark(text, [&](std::string_view marked) { return encode(marked, Side::target); });
}

std::vector<int32_t> SentencePieceBackend::encode_with_masks(std::string line) const {
  // The space belongs to the masked token, and a vocabulary that keeps layout would encode it.
  boost::replace_all(line, ' ' + std::string(mask_token), mask_token);
  std::vector<std::string> between;
  boost::iter_split(between, line, boost::first_finder(mask_token));
  std::vector<int32_t> tokens = encode(between.front(), Side::source);
  for (const std::string& after : std::span(between).subspan(1)) {
    tokens.push_back(mask.value());
    std::ranges::copy(encode_continuation(after), std::back_inserter(tokens));
  }
  return tokens;
}

std::string SentencePieceBackend::decode(std::span<const int32_t> ids) const {
  std::string text;
  check(processor_.Decode(std::vector(ids.begin(), ids.end()), &text));
  return text;
}

}  // namespace

std::shared_ptr<const VocabularyBackend> sentencepiece_backend(std::string bytes, const std::string& origin) {
  return std::make_shared<SentencePieceBackend>(std::move(bytes), origin);
}

}  // namespace heddle
