/// What lies behind a Vocabulary: a SentencePiece file, or an imported tokenizer. Vocabulary documents each
/// part.
#pragma once

#include <optional>

#include "io/text/vocabulary.hpp"

namespace heddle {

class VocabularyBackend {
 public:
  enum class Side { source, target };

  VocabularyBackend() = default;
  VocabularyBackend(const VocabularyBackend&) = delete;
  VocabularyBackend& operator=(const VocabularyBackend&) = delete;
  virtual ~VocabularyBackend() = default;

  virtual const std::string& piece(std::int32_t id) const = 0;
  virtual std::string token_bytes(std::int32_t id) const = 0;
  virtual std::optional<std::int32_t> find(std::string_view name) const = 0;
  virtual bool is_text(std::int32_t id) const = 0;
  virtual std::vector<std::string> tags() const = 0;

  virtual std::vector<std::int32_t> encode(std::string_view line, Side side) const = 0;
  virtual std::vector<std::int32_t> encode_continuation(std::string_view text) const = 0;
  /// The line calls each mask by the name of its token.
  virtual std::vector<std::int32_t> encode_with_masks(std::string line) const = 0;
  /// It need not be valid UTF-8.
  virtual std::string decode(std::span<const std::int32_t> ids) const = 0;

  std::string bytes;
  std::int32_t size = 0;
  std::int32_t eos = 0;
  std::int32_t unknown = -1;
  std::optional<std::int32_t> mask;
  SpecialTokens source_specials;
  SpecialTokens target_specials;
  bool starts_prompts = true;
  bool keeps_layout = false;
};

std::shared_ptr<const VocabularyBackend> sentencepiece_backend(std::string bytes, const std::string& origin);
std::shared_ptr<const VocabularyBackend> imported_backend(std::string bytes, const std::string& origin);

}  // namespace heddle
