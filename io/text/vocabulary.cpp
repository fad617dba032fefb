#include "io/text/vocabulary.hpp"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <unordered_set>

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

/// Whether a word or a line may start at `ids[at]`.
bool is_boundary(const Vocabulary& vocabulary, std::span<const int32_t> ids, size_t at) {
  const std::string& before = vocabulary.piece(ids[at - 1]);
  if (vocabulary.starts_word(ids[at]) || before.ends_with('\n') || before == "<0x0A>") return true;
  // The scripts without spaces take three or four bytes a character, of which the first is from 0xE0.
  const std::string& piece = vocabulary.piece(ids[at]);
  if (piece < "\xE0" && !piece.starts_with("<0xE") && !piece.starts_with("<0xF")) return false;
  const std::u32string letters =
      code_points(vocabulary.decode(ids.subspan(at, std::min<size_t>(4, ids.size() - at))));
  return !letters.empty() && is_written_without_spaces(letters.front());
}

}  // namespace

std::string sentinel_token(size_t number) { return fmt::format("<extra_id_{}>", number); }

std::vector<int32_t> SpecialTokens::around(std::span<const int32_t> text) const {
  std::vector<int32_t> ids = before;
  ids.insert(ids.end(), text.begin(), text.end());
  ids.insert(ids.end(), after.begin(), after.end());
  return ids;
}

struct Vocabulary::Model {
  std::string bytes;
  SentencePieceProcessor processor;
  std::optional<Vocabulary> source;  ///< both or neither
  std::optional<Vocabulary> target;
  bool keeps_layout = false;
  bool imported = false;
  bool starts_prompts = true;
  SpecialTokens source_specials;
  SpecialTokens target_specials;
  /// Each two characters that stand side by side in a piece. Only long texts need them.
  mutable std::unordered_set<std::u32string> neighbours;
  mutable std::once_flag neighbours_found;

  size_t first_block(std::string_view text) const;
  std::vector<int32_t> encode(std::string_view line, const std::optional<Vocabulary>& side) const;
  std::vector<int32_t> look_up(std::string_view text, const SentencePieceProcessor& tokenizer) const;
};

/// SentencePiece takes about a hundred bytes for each byte that it encodes at once, so a long text goes in
/// blocks. A block ends between two characters that no piece joins, and the ids are then those of the whole.
/// Only where a long run has no such place, as one of a single letter, is it cut anyway.
size_t Vocabulary::Model::first_block(std::string_view text) const {
  constexpr size_t block_bytes = 1 << 13;
  constexpr size_t longest_block = 1 << 16;
  if (text.size() <= 2 * block_bytes) return text.size();
  std::call_once(neighbours_found, [&] {
    for (int32_t id = 0; id < processor.GetPieceSize(); ++id) {
      const std::u32string letters = code_points(processor.IdToPiece(id));
      for (size_t i = 1; i < letters.size(); ++i) neighbours.insert(letters.substr(i - 1, 2));
    }
  });
  for (size_t start = character_end(text, block_bytes), end = 0; start < text.size(); start = end) {
    end = character_end(text, start);
    // SentencePiece may drop a space that ends a text.
    if (text[start] == ' ') continue;
    std::u32string two = code_points(text.substr(start, character_end(text, end) - start));
    std::ranges::replace(two, U' ', U'\u2581');
    if (end >= longest_block || !neighbours.contains(two)) return end;
  }
  return text.size();
}

std::vector<int32_t> Vocabulary::Model::encode(std::string_view line,
                                               const std::optional<Vocabulary>& side) const {
  if (is_blank_line(line)) return {};
  const std::string text = keeps_layout ? composed(line) : canonical(line);
  if (side) return look_up(text, side->model_->processor);
  size_t done = first_block(text);
  std::vector<int32_t> ids = encode_at_once(processor, text.substr(0, done));
  while (done < text.size()) {
    const std::string_view rest = std::string_view(text).substr(done);
    const std::string_view block = rest.substr(0, first_block(rest));
    const std::vector<int32_t> more =
        encode_behind_a_mark(block, std::bind_front(encode_at_once, std::cref(processor)));
    ids.insert(ids.end(), more.begin(), more.end());
    done += block.size();
  }
  return ids;
}

/// OPUS-MT's models are told their target language by a first token such as >>fra<<, which their
/// SentencePiece files lack.
std::vector<int32_t> Vocabulary::Model::look_up(std::string_view text,
                                                const SentencePieceProcessor& tokenizer) const {
  std::vector<int32_t> ids;
  const std::string_view tag = text.substr(0, text.find("<<") + 2);
  if (tag.starts_with(">>") && !processor.IsUnknown(processor.PieceToId(tag))) {
    ids.push_back(processor.PieceToId(tag));
    text.remove_prefix(tag.size());
  }
  std::vector<std::string> cut;
  check(tokenizer.Encode(text, &cut));
  for (const std::string& piece : cut) ids.push_back(processor.PieceToId(piece));
  return ids;
}

Vocabulary::Vocabulary(std::string model_bytes, const std::string& origin) {
  auto model = std::make_shared<Model>();
  model->bytes = std::move(model_bytes);
  if (!model->processor.LoadFromSerializedProto(model->bytes).ok()) {
    throw InputError(
        "{} is not a SentencePiece model, or is damaged; give the .model file, and not a list of pieces",
        origin);
  }
  if (model->processor.eos_id() < 0) {
    throw InputError("{} has no end-of-sentence piece; train it again without --eos_id=-1", origin);
  }
  const int32_t eos = model->processor.eos_id();
  model->source_specials = model->target_specials = {.between = {eos}, .after = {eos}};
  const PieceFile file(model->bytes);
  model->keeps_layout = file.keeps_layout;
  if (!file.source.empty()) {
    model->source.emplace(std::string(file.source), origin);
    model->target.emplace(std::string(file.target), origin);
  }
  model_ = std::move(model);
}

const std::string& Vocabulary::bytes() const { return model_->bytes; }
int32_t Vocabulary::size() const { return model_->processor.GetPieceSize(); }
int32_t Vocabulary::eos() const { return model_->processor.eos_id(); }
int32_t Vocabulary::unknown() const { return model_->processor.unk_id(); }
const std::string& Vocabulary::piece(int32_t id) const { return model_->processor.IdToPiece(id); }

std::optional<int32_t> Vocabulary::find(std::string_view piece) const {
  const int32_t id = model_->processor.PieceToId(piece);
  return id == unknown() ? std::nullopt : std::optional(id);
}

std::optional<int32_t> Vocabulary::mask() const { return find(mask_token); }
bool Vocabulary::is_imported() const { return model_->imported; }
const SpecialTokens& Vocabulary::source_specials() const { return model_->source_specials; }
const SpecialTokens& Vocabulary::target_specials() const { return model_->target_specials; }
bool Vocabulary::starts_prompts() const { return model_->starts_prompts; }

std::string Vocabulary::source_file() const { return model_->source.value_or(*this).bytes(); }
std::string Vocabulary::target_file() const { return model_->target.value_or(*this).bytes(); }

bool Vocabulary::keeps_layout() const { return model_->keeps_layout; }

std::optional<Vocabulary> Vocabulary::with_layout() const {
  if (keeps_layout()) return *this;
  if (model_->source || !has_byte_pieces(model_->processor) || PieceFile(bytes()).rewrites_text())
    return std::nullopt;
  return Vocabulary(bytes() + PieceFile::layout_fields(), "the vocabulary");
}

Vocabulary Vocabulary::without_layout() const {
  const std::string fields = PieceFile::layout_fields();
  if (!bytes().ends_with(fields)) return *this;
  return {bytes().substr(0, bytes().size() - fields.size()), "the vocabulary"};
}

std::vector<int32_t> Vocabulary::encode(std::string_view line) const {
  return model_->encode(line, model_->source);
}
std::vector<int32_t> Vocabulary::encode_target(std::string_view line) const {
  return model_->encode(line, model_->target);
}

std::vector<int32_t> Vocabulary::encode_continuation(std::string_view text) const {
  return encode_behind_a_mark(text, std::bind_front(&Vocabulary::encode_target, this));
}

std::string Vocabulary::decode(std::span<const int32_t> ids) const {
  std::string text = decode_document(ids);
  std::ranges::replace_if(
      text, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
  return text;
}

std::string Vocabulary::decode_document(std::span<const int32_t> ids) const {
  for (const int32_t id : ids) {
    if (id < 0 || id >= size()) throw Error("there is no token {} in a vocabulary of {}", id, size());
  }
  std::string text;
  check(model_->processor.Decode(std::vector(ids.begin(), ids.end()), &text));
  return utf8(code_points(text));
}

bool Vocabulary::is_text(int32_t id) const {
  return !model_->processor.IsUnknown(id) && !model_->processor.IsControl(id);
}
bool Vocabulary::is_blank(int32_t id) const { return is_blank_line(decode({&id, 1})); }
bool Vocabulary::starts_word(int32_t id) const { return piece(id).starts_with(space_mark); }

bool Vocabulary::continues_character(int32_t id) const {
  return model_->processor.IsByte(id) && piece(id) >= "<0x80>" && piece(id) <= "<0xBF>";
}

std::span<const int32_t> Vocabulary::first_words(std::span<const int32_t> ids, size_t most) const {
  if (ids.size() <= most) return ids;
  for (size_t end = most; end > 0; --end) {
    if (is_boundary(*this, ids, end)) return ids.first(end);
  }
  for (size_t end = most; end > 0; --end) {
    if (!continues_character(ids[end])) return ids.first(end);
  }
  return ids.first(most);
}

bool Vocabulary::same_tokens(const Vocabulary& other) const {
  if (size() != other.size() || eos() != other.eos()) return false;
  for (int32_t id = 0; id < size(); ++id) {
    if (piece(id) != other.piece(id)) return false;
  }
  return true;
}

std::string canonical(std::string_view line) {
  std::string text = composed(line);
  std::ranges::replace(text, '\t', ' ');
  std::ranges::replace(text, '\n', ' ');
  return text;
}

}  // namespace heddle
