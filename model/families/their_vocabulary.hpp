/// The vocabulary of a Hugging Face folder.
#pragma once

#include "io/storage/files.hpp"
#include "io/text/imported_tokenizer.hpp"

namespace heddle {

/// Where an export keeps one of heddle's own vocabularies, unless it has Marian's tokenizer.
constexpr const char* own_vocabulary_file = "vocabulary.spm";
constexpr const char* marian_padding = "<pad>";

bool has_marian_tokenizer(const fs::path& folder);

/// The text of each of a Marian tokenizer's ids. Some may have none.
std::vector<std::string> marian_pieces(const fs::path& folder, int64_t count);

/// From heddle's own file, from Marian's, or else from the tokenizer's. `rows` is the size in config.json,
/// which is one more than the wanted one if the padding token is dropped.
Vocabulary their_vocabulary(const fs::path& folder, int64_t rows, const TokenizerImport& wanted);

}  // namespace heddle
