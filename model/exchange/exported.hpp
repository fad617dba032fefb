/// What a folder of Hugging Face's is to hold, for each kind of model.
#pragma once

#include <nlohmann/json.hpp>

#include "io/models/stored_model.hpp"
#include "io/storage/safetensors.hpp"
#include "io/text/vocabulary.hpp"
#include "model/core/config.hpp"

namespace heddle {

struct Exported {
  std::map<std::string, nlohmann::json> json_files;
  std::map<std::string, std::string> other_files;
  Shapes shapes;
  std::function<std::vector<float>(const std::string& name)> values_of;  ///< it reads the stored model
};

/// Each refuses, by name, a setting that its family cannot express.
Exported as_marian(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary);
Exported as_gpt2(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary);
Exported as_bert(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary);

/// Refuses these `settings`, such as "model.norm pre", and those that no family has.
void require_expressible(const ModelConfig& model, std::vector<std::string> settings,
                         const std::string& family, const std::string& origin);

/// tokenizer.json and its settings, for a decoder or an encoder, with the SentencePiece file beside them.
void add_tokenizer(const Vocabulary& vocabulary, const ModelConfig& model, Exported& exported);

}  // namespace heddle
