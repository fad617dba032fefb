/// A family of Hugging Face's models, such as GPT-2: which of heddle's models it can express, and how.
#pragma once

#include <nlohmann/json.hpp>
#include <set>

#include "io/text/vocabulary.hpp"
#include "model/exchange/tensor_rules.hpp"

namespace heddle {

/// What the exported folder is to hold.
struct ExportedFiles {
  nlohmann::json config;
  LazyTensors tensors;
  std::map<std::string, nlohmann::json> json_files;
  std::map<std::string, std::string> other_files;
};

struct Family {
  std::string name;  ///< for messages
  std::string model_type;
  std::string architecture;
  /// The settings that may differ from `fixes`: a key for any value, or a key and one value. List a choice by
  /// its values, so that a new one is refused.
  std::set<std::string> carries;
  /// What every other setting must be, except that the size of a head is d-model / heads.
  ModelConfig fixes;
  std::vector<TensorRule> tensors;
  /// The entries of config.json that are its own.
  nlohmann::json (*config_of)(const ModelConfig& model, int32_t eos);
  /// Adds the tokenizer's files, and the tensors that no rule gives.
  void (*complete)(const ModelConfig& model, const Vocabulary& vocabulary, ExportedFiles& files);
};

Family marian_family();
Family gpt2_family();
Family bert_family();

/// The settings that keep the family from expressing the model, such as "model.norm pre".
std::vector<std::string> unsupported_settings(const Family& family, const ModelConfig& model);

/// The family that can express the model. If none can, it names the settings that the nearest lacks.
Family family_for(const ModelConfig& model);

/// As heddle and transformers both spell it.
std::string activation_name(const ModelConfig& model);

/// tokenizer.json and its settings, for a decoder or an encoder, with the SentencePiece file beside them.
void add_tokenizer_json(const Vocabulary& vocabulary, const ModelConfig& model, ExportedFiles& files);

}  // namespace heddle
