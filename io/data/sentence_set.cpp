#include "io/data/sentence_set.hpp"

#include "io/storage/checksum.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// A mark between a letter and its accent keeps them from composing, so a text that had marks is composed
/// again.
std::u32string visible_letters(std::string_view text) {
  std::u32string letters = code_points(composed(text));
  return std::erase_if(letters, is_invisible) == 0 ? letters : code_points(composed(utf8(letters)));
}

}  // namespace

uint64_t sentence_hash(std::string_view sentence, uint64_t seed) {
  const std::u32string letters = visible_letters(sentence);
  for (const std::u32string_view word : words_of(letters))
    seed = short_checksum(std::as_bytes(std::span(word)), seed);
  return short_checksum({}, seed);
}

uint64_t layout_hash(std::string_view document) {
  const std::u32string letters = visible_letters(document);
  return short_checksum(std::as_bytes(std::span(letters)), 0);
}

}  // namespace heddle
