/// The files of an imported tokenizer, and the one string in which datasets and models keep them.
#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "io/text/imported_tokenizer.hpp"

namespace heddle {

struct TokenizerFiles {
  static constexpr std::array names{"tokenizer.json",
                                    "tokenizer_config.json",
                                    "special_tokens_map.json",
                                    "added_tokens.json",
                                    "vocab.txt",
                                    "vocab.json",
                                    "merges.txt",
                                    "spiece.model",
                                    "sentencepiece.bpe.model",
                                    "tokenizer.model",
                                    "chat_template.jinja"};

  /// Chosen languages are written into its copy of tokenizer_config.json, so that an export has them.
  static TokenizerFiles read(const std::filesystem::path& folder, const TokenizerImport& model);

  static bool are_in(std::string_view bytes);
  static TokenizerFiles unpack(std::string_view bytes);
  std::string pack() const;

  bool has(const std::string& name) const { return contents.contains(name); }
  /// Refuses a file that is missing.
  const std::string& text(const std::string& name) const;
  /// An empty object if the file is missing.
  nlohmann::json object(const std::string& name) const;

  std::map<std::string, std::string> contents;
  /// transformers' name of the class, or else the model_type of config.json, which implies one.
  std::string tokenizer_class;
  std::int32_t size = 0;
  std::optional<std::int32_t> eos;
  bool decoder_only = false;
};

}  // namespace heddle
