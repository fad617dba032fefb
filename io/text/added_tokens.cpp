#include "io/text/added_tokens.hpp"

#include <unicode/uchar.h>

#include <optional>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// Whether the character that holds byte `at` is one of a regular expression's \w.
bool is_in_word(std::string_view text, size_t at) {
  if (at >= text.size()) return false;
  while (at > 0 && U8_IS_TRAIL(text[at])) --at;
  const auto letter = static_cast<UChar32>(next_character(text, at));
  return u_isUAlphabetic(letter) != 0 || u_hasBinaryProperty(letter, UCHAR_JOIN_CONTROL) != 0 ||
         (U_GET_GC_MASK(letter) & (U_GC_M_MASK | U_GC_ND_MASK | U_GC_PC_MASK)) != 0;
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::vector<PrefixTree::Entry> entries;
  for (const AddedToken& token : tokens_)
    entries.push_back({token.content, static_cast<int32_t>(entries.size())});
  names_ = PrefixTree(std::move(entries));
}

void AddedTokens::split(const TextSegment& segment, std::optional<int32_t> allowed, const OnSegment& on_text,
                        const std::function<void(int32_t)>& on_token) const {
  const std::string_view text = segment.text;
  size_t done = 0;
  const auto pass_text = [&](size_t end) {
    if (end > done)
      on_text({std::string(text.substr(done, end - done)), done == 0 && segment.is_first,
               done == 0 && segment.continues});
  };
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    const PrefixTree::Entry found = names_.longest_prefix(text.substr(begin));
    end = begin + std::max<size_t>(1, found.text.size());
    if (found.text.empty()) continue;
    const AddedToken& token = tokens_[found.id];
    if (token.special && token.id != allowed) continue;
    if (token.single_word && ((begin > 0 && is_in_word(text, begin - 1)) || is_in_word(text, end))) continue;
    pass_text(token.lstrip && begin > done ? begin - trailing_space(text.substr(done, begin - done)) : begin);
    on_token(token.id);
    done = token.rstrip ? end + leading_space(text.substr(end)) : end;
  }
  pass_text(text.size());
}

}  // namespace heddle
