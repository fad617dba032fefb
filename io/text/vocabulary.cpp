#include "io/text/vocabulary.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <optional>

#include "io/text/piece_file.hpp"
#include "io/text/tokenizer_files.hpp"
#include "io/text/unicode.hpp"
#include "io/text/vocabulary_backend.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Whether a word or a line may start at `ids[at]`.
bool is_boundary(const Vocabulary& vocabulary, std::span<const int32_t> ids, size_t at) {
  if (vocabulary.starts_word(ids[at]) || vocabulary.token_bytes(ids[at - 1]).ends_with('\n')) return true;
  // The scripts without spaces take three or four bytes a character, of which the first is from 0xE0.
  if (vocabulary.token_bytes(ids[at]) < "\xE0") return false;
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

Vocabulary::Vocabulary(std::string model_bytes, const std::string& origin) {
  const auto backend = TokenizerFiles::are_in(model_bytes) ? imported_backend : sentencepiece_backend;
  backend_ = backend(std::move(model_bytes), origin);
}

const std::string& Vocabulary::bytes() const { return backend_->bytes; }
int32_t Vocabulary::size() const { return backend_->size; }
int32_t Vocabulary::eos() const { return backend_->eos; }
int32_t Vocabulary::unknown() const { return backend_->unknown; }
const std::string& Vocabulary::piece(int32_t id) const { return backend_->piece(id); }
std::string Vocabulary::token_bytes(int32_t id) const { return backend_->token_bytes(id); }
std::optional<int32_t> Vocabulary::find(std::string_view piece) const { return backend_->find(piece); }
std::optional<int32_t> Vocabulary::mask() const { return backend_->mask; }
std::vector<std::string> Vocabulary::tags() const { return backend_->tags(); }

bool Vocabulary::is_imported() const { return TokenizerFiles::are_in(bytes()); }

std::map<std::string, std::string> Vocabulary::imported_files() const {
  return is_imported() ? TokenizerFiles::unpack(bytes()).contents : std::map<std::string, std::string>();
}

const SpecialTokens& Vocabulary::source_specials() const { return backend_->source_specials; }
const SpecialTokens& Vocabulary::target_specials() const { return backend_->target_specials; }
bool Vocabulary::starts_prompts() const { return backend_->starts_prompts; }

std::string Vocabulary::source_file() const {
  const std::string_view own = piece_file_of(*this).source;
  return own.empty() ? bytes() : std::string(own);
}

std::string Vocabulary::target_file() const {
  const std::string_view own = piece_file_of(*this).target;
  return own.empty() ? bytes() : std::string(own);
}

bool Vocabulary::keeps_layout() const { return backend_->keeps_layout; }

std::optional<Vocabulary> Vocabulary::with_layout() const {
  if (keeps_layout()) return *this;
  if (is_imported()) return std::nullopt;
  const PieceFile file(bytes());
  if (!file.source.empty() || !file.has_byte_pieces() || file.rewrites_text()) return std::nullopt;
  return Vocabulary(bytes() + PieceFile::layout_fields(), "the vocabulary");
}

Vocabulary Vocabulary::without_layout() const {
  const std::string fields = PieceFile::layout_fields();
  if (is_imported() || !bytes().ends_with(fields)) return *this;
  return {bytes().substr(0, bytes().size() - fields.size()), "the vocabulary"};
}

std::vector<int32_t> Vocabulary::encode(std::string_view line) const {
  return backend_->encode(line, VocabularyBackend::Side::source);
}

std::vector<int32_t> Vocabulary::encode_target(std::string_view line) const {
  return backend_->encode(line, VocabularyBackend::Side::target);
}

std::vector<int32_t> Vocabulary::encode_continuation(std::string_view text) const {
  return backend_->encode_continuation(text);
}

std::vector<int32_t> Vocabulary::encode_with_masks(std::string_view line) const {
  std::string text(line);
  for (const std::string_view name : {std::string_view("[MASK]"), mask_token})
    boost::replace_all(text, name, piece(mask().value()));
  return backend_->encode_with_masks(std::move(text));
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
  return utf8(code_points(backend_->decode(ids)));
}

bool Vocabulary::is_text(int32_t id) const { return backend_->is_text(id); }
bool Vocabulary::is_blank(int32_t id) const { return is_blank_line(decode({&id, 1})); }

/// The byte piece of a space is only ever written by a model.
bool Vocabulary::starts_word(int32_t id) const {
  return token_bytes(id).starts_with(' ') && !byte_named(piece(id));
}

bool Vocabulary::continues_character(int32_t id) const {
  const std::string spelling = token_bytes(id);
  return spelling >= "\x80" && spelling < "\xC0";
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
