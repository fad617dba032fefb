/// A family of Hugging Face's models, such as GPT-2, as one table that import and export both read.
#pragma once

#include <set>

#include "model/families/config_keys.hpp"
#include "model/families/tensor_rules.hpp"

namespace heddle {

struct Family {
  std::string name;  ///< for messages
  std::string model_type;
  /// transformers' classes. A family without a classifier leaves that one empty.
  std::string language_model_class;
  std::string classifier_class;
  /// The one that model_type implies, where no file names another.
  std::string tokenizer_class;

  /// The settings that no key changes. Unless one does, the size of a head is d-model / heads.
  ModelConfig settings;
  std::vector<ConfigKey> keys;
  std::optional<int32_t> eos;  ///< transformers' default for eos_token_id

  /// What a class with a head puts before the names of the base model's tensors. No rule has it.
  std::string prefix;
  /// The first parts of those names.
  std::set<std::string> base_modules;
  std::vector<TensorRule> tensors;
  /// The other names under which transformers may keep a tensor.
  std::map<std::string, std::vector<std::string>> copies;
  /// Tensors of the base model that are not read, and are kept as spare ones.
  std::set<std::string> unused;
  /// Tensors that must hold the sinusoids, if they are there, and whether transformers needs them.
  std::vector<std::string> sinusoids;
  bool saves_sinusoids = false;

  /// Whether the class with a language-model head has the prefix.
  bool prefixes_language_model = true;
  /// Whether the output matrix may differ from the embedding matrix.
  bool unties_output = true;
  /// Whether tie_word_embeddings false gives the copies values of their own, so that they must be written.
  bool unties_copies = true;
  /// Whether the decoder starts with the last token of the target, whatever config.json says.
  bool starts_with_last_token = false;
  /// Whether positions skip the padding token, which heddle's own vocabularies do not have.
  bool needs_padding_token = false;

  /// The settings that a config.json means, but for the head. The start token may still be `eos_as_start`.
  ModelConfig read_config(const nlohmann::json& config) const;
  /// Sets the keys that the settings decide, and leaves the others.
  void write_config(const ModelConfig& model, nlohmann::json& config) const;
  /// The settings that the model would have after `write_config` and `read_config`.
  ModelConfig nearest_to(const ModelConfig& model) const;
  /// The settings that keep it from expressing the model, such as "model.norm pre".
  std::vector<std::string> unsupported_settings(const ModelConfig& model) const;

  bool is_in_base_model(const std::string& their_tensor) const;
  bool has_output_bias() const { return their_name(tensors, settings, "output/bias").has_value(); }
};

Family t5_family();
Family gpt2_family();
Family llama_family();
Family bert_family();
Family distilbert_family();
Family roberta_family();
Family xlm_roberta_family();
Family marian_family();
Family pegasus_family();
Family bart_family();
Family mbart_family();
Family m2m100_family();

/// In the order in which an export tries them.
std::vector<Family> all_families();

}  // namespace heddle
