/// SentencePiece's compiled rules of normalisation, applied as the tokenizers library applies them: to one
/// grapheme cluster at a time. SentencePiece itself takes the longest match, which gives other text.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace heddle {

class CharacterMap {
 public:
  /// From the bytes, or from their Base64.
  explicit CharacterMap(const nlohmann::json& compiled);

  std::string apply(std::string_view text) const;

 private:
  /// That of the shortest rule that the text begins with.
  std::optional<std::string_view> replacement_for(std::string_view text) const;

  std::vector<std::uint32_t> trie_;  ///< a double array, in the form of Darts-clone
  std::string replacements_;         ///< each ends in NUL
};

}  // namespace heddle
