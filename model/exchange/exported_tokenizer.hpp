/// heddle's own vocabularies, as the files of a tokenizer that transformers loads.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "io/text/vocabulary.hpp"
#include "model/core/config.hpp"

namespace heddle {

/// What the exported folder is to hold beside the weights.
struct ExportedFiles {
  nlohmann::json config;
  std::map<std::string, nlohmann::json> json_files;
  std::map<std::string, std::string> other_files;
};

/// Marian's files, for a model whose last token is the padding, and the generation settings.
void add_marian_tokenizer(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files);

/// tokenizer.json and its settings, with the SentencePiece file beside them, and the generation settings.
void add_tokenizer_json(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files);

}  // namespace heddle
