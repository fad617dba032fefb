#include "io/text/tokenizer_steps.hpp"

#include <unicode/uchar.h>

#include <array>
#include <nlohmann/json.hpp>

#include "io/text/unicode.hpp"

namespace heddle {

std::vector<const nlohmann::json*> steps_of(const nlohmann::json& part, const char* key) {
  if (part.is_null()) return {};
  if (part.at("type") != "Sequence") return {&part};
  std::vector<const nlohmann::json*> steps;
  for (const nlohmann::json& inner : part.at(key))
    std::ranges::copy(steps_of(inner, key), std::back_inserter(steps));
  return steps;
}

/// A byte that Latin-1 draws stands for itself, and the others are numbered from U+0100.
char32_t byte_level_character(unsigned char byte) {
  if (byte <= ' ') return 0x100 + byte;
  if (byte >= 0x7F && byte <= 0xA0) return 0x121 + (byte - 0x7F);
  return byte == 0xAD ? 0x143 : byte;
}

std::string prepend_scheme_of(const nlohmann::json& metaspace) {
  if (!metaspace.value("add_prefix_space", true)) return "never";
  std::string scheme = metaspace.value("prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse_part("prepend_scheme", scheme);
  return scheme;
}

bool is_white_space(char32_t letter) { return u_isUWhiteSpace(static_cast<UChar32>(letter)) != 0; }

size_t leading_space(std::string_view text) {
  size_t length = 0;
  for (size_t at = 0; at < text.size() && is_white_space(next_character(text, at));) length = at;
  return length;
}

size_t trailing_space(std::string_view text) {
  size_t end = 0;
  for (size_t at = 0; at < text.size();) {
    if (!is_white_space(next_character(text, at))) end = at;
  }
  return text.size() - end;
}

uint32_t category_in_unicode(int version, char32_t letter) {
  // Those that have changed since, from or to a mark or punctuation.
  switch (letter) {
    case 0x1885:
    case 0x1886: return version < 9 ? U_GC_LO_MASK : U_GC_MN_MASK;
    case 0x1734: return U_GC_MN_MASK;
    case 0x1CF2:
    case 0x1CF3:
    case 0xA9BD: return U_GC_MC_MASK;
    case 0x166D:
    case 0x111C9: return U_GC_PO_MASK;
    default: break;
  }
  const auto point = static_cast<UChar32>(letter);
  std::array<uint8_t, U_MAX_VERSION_LENGTH> age{};
  if (letter >= 0x80) u_charAge(point, age.data());
  return age[0] > version ? U_GC_CN_MASK : U_GET_GC_MASK(point);
}

}  // namespace heddle
