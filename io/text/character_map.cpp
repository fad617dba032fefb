#include "io/text/character_map.hpp"

#include <unicode/brkiter.h>
#include <unicode/utext.h>

#include <boost/beast/core/detail/base64.hpp>
#include <boost/endian/conversion.hpp>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "io/text/icu.hpp"
#include "io/text/unicode.hpp"

namespace heddle {

namespace {

std::vector<uint8_t> from_base64(const std::string& text) {
  std::vector<uint8_t> bytes(text.size());
  bytes.resize(boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

[[noreturn]] void refuse_character_map() { throw InputError("its precompiled_charsmap is damaged"); }

}  // namespace

/// The bytes are the size of the trie, the trie, and the replacements.
CharacterMap::CharacterMap(const nlohmann::json& compiled) {
  const std::vector<uint8_t> bytes =
      compiled.is_binary() ? std::vector<uint8_t>(compiled.get_binary()) : from_base64(compiled);
  const size_t end = bytes.size() < 4 ? 0 : size_t{4} + boost::endian::load_little_u32(bytes.data());
  if (end < 8 || end > bytes.size()) refuse_character_map();
  for (size_t at = 4; at + 4 <= end; at += 4) trie_.push_back(boost::endian::load_little_u32(&bytes[at]));
  replacements_.assign(bytes.data() + end, bytes.data() + bytes.size());
}

std::optional<std::string_view> CharacterMap::replacement_for(std::string_view text) const {
  constexpr uint32_t is_value = 1U << 31;
  constexpr uint32_t has_leaf = 1U << 8;
  const auto unit_at = [&](size_t at) {
    if (at >= trie_.size()) refuse_character_map();
    return trie_[at];
  };
  const auto offset_of = [](uint32_t unit) { return (unit >> 10) << ((unit & (1U << 9)) >> 6); };
  size_t at = offset_of(unit_at(0));
  for (const unsigned char byte : text) {
    const uint32_t unit = unit_at(at ^ byte);
    if (byte == 0 || (unit & (is_value | 0xFF)) != byte) break;
    at ^= byte ^ offset_of(unit);
    if ((unit & has_leaf) == 0) continue;
    const size_t begin = unit_at(at) & ~is_value;
    if (begin > replacements_.size()) refuse_character_map();
    return replacements_.c_str() + begin;
  }
  return std::nullopt;
}

std::string CharacterMap::apply(std::string_view text) const {
  constexpr size_t longest_cluster = 5;
  UErrorCode status = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::BreakIterator> clusters(
      icu::BreakIterator::createCharacterInstance(icu::Locale::getRoot(), status));
  const icu::LocalUTextPointer view(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  check_icu(status);
  clusters->setText(view.getAlias(), status);
  check_icu(status);
  std::string result;
  for (int32_t begin = 0, end = clusters->next(); end != icu::BreakIterator::DONE;
       begin = std::exchange(end, clusters->next())) {
    const std::string_view cluster = text.substr(begin, end - begin);
    if (const auto whole = cluster.size() <= longest_cluster ? replacement_for(cluster) : std::nullopt) {
      result += *whole;
      continue;
    }
    for (size_t at = 0; at < cluster.size(); at = character_end(cluster, at)) {
      const std::string_view letter = cluster.substr(at, character_end(cluster, at) - at);
      result += replacement_for(letter).value_or(letter);
    }
  }
  return result;
}

}  // namespace heddle
