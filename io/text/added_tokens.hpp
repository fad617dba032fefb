/// The tokens that a tokenizer.json finds by name, before its model sees the text.
#pragma once

#include <optional>

#include "io/text/prefix_tree.hpp"
#include "io/text/tokenizer_steps.hpp"

namespace heddle {

struct AddedToken {
  std::string content;
  bool special = true;
  bool normalized = false;   ///< whether it is looked for after the normalizer, and not before
  bool single_word = false;  ///< only where no letter or digit touches it
  bool lstrip = false;       ///< it takes the white space before it too
  bool rstrip = false;
  std::int32_t id = -1;
};

class AddedTokens {
 public:
  explicit AddedTokens(std::vector<AddedToken> tokens = {});

  /// Cuts the segment at the tokens' names, and passes on the parts in order. The name of a special token
  /// stays text, unless that is the token `allowed`.
  void split(const TextSegment& segment, std::optional<std::int32_t> allowed, const OnSegment& on_text,
             const std::function<void(std::int32_t)>& on_token) const;

 private:
  std::vector<AddedToken> tokens_;
  PrefixTree names_;  ///< gives indices of `tokens_`
};

}  // namespace heddle
