/// What transformers makes of a tokenizer's files. Each of its tokenizer classes takes the vocabulary from
/// them, and builds the steps anew from tokenizer_config.json. Only without a class is tokenizer.json used
/// whole.
#pragma once

#include <nlohmann/json.hpp>

#include "io/text/added_tokens.hpp"
#include "io/text/tokenizer_files.hpp"

namespace heddle {

/// The names of the tokens around a text.
struct SpecialNames {
  std::vector<std::string> before;
  std::vector<std::string> between;
  std::vector<std::string> after;
};

struct TokenizerDescription {
  /// As in a tokenizer.json.
  nlohmann::json normalizer;
  nlohmann::json pre_tokenizer;
  nlohmann::json model;
  nlohmann::json decoder;

  std::vector<AddedToken> added;  ///< without ids, in the order in which new ones get theirs
  SpecialNames source;
  SpecialNames target;
  std::string eos;  ///< these two may be empty
  std::string mask;
  bool cleans_up_spaces = false;
};

TokenizerDescription describe_tokenizer(const TokenizerFiles& files);

}  // namespace heddle
