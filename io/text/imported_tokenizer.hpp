/// The tokenizer of a published model, with the ids that transformers' AutoTokenizer gives.
#pragma once

#include <filesystem>
#include <optional>

#include "io/text/vocabulary.hpp"

namespace heddle {

/// What the model, and the user, say about its tokenizer.
struct TokenizerImport {
  std::int32_t size = 0;            ///< the rows of the model's embedding matrix; 0 for the tokenizer's size
  std::optional<std::int32_t> eos;  ///< of a decoder; other models end a text as the tokenizer does
  bool decoder_only = false;
  /// Of mBART, M2M-100 and NLLB. If empty, that of tokenizer_config.json.
  std::string source_language;
  std::string target_language;
};

/// From a folder as `hf download` leaves it. Refuses, by name, any part that heddle does not have.
Vocabulary import_tokenizer(const std::filesystem::path& folder, const TokenizerImport& model);

}  // namespace heddle
