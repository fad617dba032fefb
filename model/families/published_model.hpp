/// Opens a Hugging Face folder as a stored model, whose tensors are read and converted as they are asked for.
#pragma once

#include <nlohmann/json.hpp>

#include "io/models/stored_model.hpp"

namespace heddle {

/// Where config.json keeps the record of what a model was trained on, for an import to find.
constexpr const char* trained_on_key = "heddle_trained_on";

/// The bias of a padding token that an export adds. Its probability is then 0 in fp32, and the number itself
/// still fits fp16.
constexpr float padding_logit = -1e4F;

/// Codes such as deu_Latn, for a tokenizer that marks each text with its language. Empty: its own default.
struct Languages {
  std::string source;
  std::string target;
};

/// What a model keeps of the folder that it came from, in ModelHeader::imported_from, for an export.
struct ImportedFrom {
  nlohmann::json config = nlohmann::json::object();
  nlohmann::json generation_config;  ///< null if it had none
  bool has_prefix = false;           ///< the names of the base model's tensors
  std::string target_language;       ///< if the import chose one

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(ImportedFrom, config, generation_config, has_prefix, target_language)
};

/// Checks the settings, the tokenizer and the tensors' shapes at once, and the values as they are read.
StoredModel open_published(const fs::path& folder, const Languages& languages = {}, bool warns = true);

/// A model.h5, a checkpoint or a Hugging Face folder, not yet verified.
StoredModel open_stored(const fs::path& path, bool warns = true);

/// Opens and verifies a command's MODEL in one process: one of those, or a run. The values of a Hugging Face
/// folder are checked only as they are read, so its vocabulary is cheap to get.
StoredModel open_any_model(const fs::path& path);

}  // namespace heddle
