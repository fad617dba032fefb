/// Text to token ids and back, through a SentencePiece model or the tokenizer of a published model. Both
/// languages share the ids.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heddle {

/// BERT's mask token, and T5's sentinel token for each corrupted span of a text.
constexpr std::string_view mask_token = "<mask>";
std::string sentinel_token(std::size_t number);

/// The special tokens that a model reads around a text, such as BERT's [CLS] and [SEP].
struct SpecialTokens {
  std::vector<std::int32_t> before;
  std::vector<std::int32_t> between;  ///< the two texts of a pair
  std::vector<std::int32_t> after;    ///< begins with EOS

  std::int64_t count() const { return std::ssize(before) + std::ssize(after); }
  std::vector<std::int32_t> around(std::span<const std::int32_t> text) const;
  /// The reverse of `around`.
  std::span<const std::int32_t> inside(std::span<const std::int32_t> ids) const {
    return ids.subspan(before.size(), ids.size() - count());
  }
};

class VocabularyBackend;

/// Cheap to copy, and safe to use from several threads.
class Vocabulary {
 public:
  /// From a SentencePiece file, or from the `bytes()` of an imported vocabulary. Errors call them `origin`.
  Vocabulary(std::string model_bytes, const std::string& origin);

  const std::string& bytes() const;
  std::int32_t size() const;
  std::int32_t eos() const;
  /// -1 if there is none, as in byte-level BPE.
  std::int32_t unknown() const;
  const std::string& piece(std::int32_t id) const;
  /// What the token adds in the middle of a text. That may be only a part of a character.
  std::string token_bytes(std::int32_t id) const;
  std::optional<std::int32_t> find(std::string_view piece) const;
  std::optional<std::int32_t> mask() const;
  /// The tokens that were reserved or added by name, such as <2ko>, and that text is encoded to.
  std::vector<std::string> tags() const;

  /// Whether it came from `import_tokenizer`.
  bool is_imported() const;
  /// What it was imported from, by file name. Empty for any other vocabulary.
  std::map<std::string, std::string> imported_files() const;
  /// The text of a model with one stack is a target. A decoder's start token is in neither: it is the
  /// model's.
  const SpecialTokens& source_specials() const;
  const SpecialTokens& target_specials() const;
  /// Whether a decoder reads its start token before a prompt. GPT-2's tokenizer puts nothing there.
  bool starts_prompts() const;

  /// The SentencePiece files that tokenise each language: this one, unless it was joined from two. An
  /// imported vocabulary has none.
  std::string source_file() const;
  std::string target_file() const;

  /// Whether line ends, tabs and runs of spaces are encoded as they are, at the ends of a text too.
  bool keeps_layout() const;
  /// The same tokens, in a vocabulary that keeps layout. None if it has no byte pieces, or rewrites text.
  std::optional<Vocabulary> with_layout() const;
  Vocabulary without_layout() const;

  /// The tokens of `canonical(line)` as a source, without special tokens; where layout is kept, of the line
  /// in NFC. A blank line has none. An imported vocabulary applies its own normaliser instead, to any line.
  std::vector<std::int32_t> encode(std::string_view line) const;
  std::vector<std::int32_t> encode_target(std::string_view line) const;
  /// The tokens of text that continues other tokens, and so begins a word only if it begins with a space.
  std::vector<std::int32_t> encode_continuation(std::string_view text) const;
  /// As `encode`, but that <mask>, [MASK] and the mask's own name are the mask token, which must exist.
  std::vector<std::int32_t> encode_with_masks(std::string_view line) const;
  /// One line of valid UTF-8, with no LF or CR, whichever tokens are given.
  std::string decode(std::span<const std::int32_t> ids) const;
  /// The same, with its line ends.
  std::string decode_document(std::span<const std::int32_t> ids) const;

  /// False for the unknown token and for control tokens, EOS among them, and for padding.
  bool is_text(std::int32_t id) const;
  /// Whether the token, alone, decodes to nothing but white space.
  bool is_blank(std::int32_t id) const;
  bool starts_word(std::int32_t id) const;
  /// Whether it is one of the later bytes of a character that is spelled in bytes.
  bool continues_character(std::int32_t id) const;
  /// At most the first `most` tokens. They end between words or lines if possible, or else between
  /// characters. In a script without spaces, any character may start a word.
  std::span<const std::int32_t> first_words(std::span<const std::int32_t> ids, std::size_t most) const;

  /// Whether every id means the same in both.
  bool same_tokens(const Vocabulary& other) const;

 private:
  std::shared_ptr<const VocabularyBackend> backend_;
};

/// One for two languages that are each tokenised by a SentencePiece file of their own. `pieces` has the text
/// of each id, and may leave some empty. A piece that it lacks is encoded as the unknown one.
Vocabulary join_vocabularies(const Vocabulary& source, const Vocabulary& target,
                             std::vector<std::string> pieces, std::int32_t eos, const std::string& origin);

/// A line as a vocabulary sees it: in NFC, with spaces for tabs and line ends.
std::string canonical(std::string_view line);

/// Learns BPE with byte fallback from the sentences that `next_sentence` gives until it returns false. Memory
/// grows with the distinct words alone. If they cannot fill `size`, a note gives the size that they can.
/// Each reserved tag, such as <2ko>, is one token. `for_masking` adds the mask and up to 100 sentinel tokens,
/// which no text is encoded to. With `keep_layout`, line ends, tabs and runs of spaces are learned too.
Vocabulary learn_vocabulary(const std::function<bool(std::string&)>& next_sentence, std::int32_t size,
                            std::span<const std::string> reserved_tags, bool for_masking = false,
                            bool keep_layout = false);

}  // namespace heddle
