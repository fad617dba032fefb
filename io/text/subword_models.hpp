/// The models of a tokenizer.json, which cut a word into tokens: BPE, WordPiece and Unigram.
#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "io/text/tokenizer_steps.hpp"

namespace heddle {

/// The name of each id.
class TokenTable {
 public:
  struct Token {
    std::string name;       ///< empty if no token has this id
    bool in_model = false;  ///< whether the model may cut a word into it
    bool is_special = false;
  };

  /// Holds the model's vocabulary at first.
  explicit TokenTable(const nlohmann::json& model);
  TokenTable(const TokenTable&) = delete;
  TokenTable& operator=(const TokenTable&) = delete;

  std::int32_t size() const { return static_cast<std::int32_t>(tokens_.size()); }
  const Token& operator[](std::int32_t id) const { return tokens_.at(id); }
  std::optional<std::int32_t> find(std::string_view name) const;
  std::optional<std::int32_t> find_in_model(std::string_view name) const;
  /// The token's id, which is the next one if it is new. No word is cut into a special token, unless that is
  /// a single character, without which some text could not be written.
  std::int32_t add(const std::string& name, bool is_special);
  /// Gives every id below `size` a token, which is special where there was none.
  void pad(std::int32_t size);

  std::int32_t unknown = -1;

 private:
  std::deque<Token> tokens_;
  std::unordered_map<std::string_view, std::int32_t> ids_;
};

/// BPE, WordPiece, Unigram, or whatever else the file names. Old files name none.
std::string model_type_of(const nlohmann::json& model);

/// Appends a word's ids. It is safe to call from several threads, and takes at most n log n steps.
using SubwordModel = std::function<void(const TextSegment& word, std::vector<std::int32_t>& ids)>;
/// It refers to the table. The type SentencePiece, which no file has, runs the binary `file` through that
/// library.
SubwordModel subword_model_from(const nlohmann::json& model, const TokenTable& table);

}  // namespace heddle
