/// Passes text to ICU and back, and checks its status.
#pragma once

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <string>
#include <string_view>

#include "parallel/core/messages.hpp"

namespace heddle {

inline icu::UnicodeString to_icu(std::string_view text) { return icu::UnicodeString::fromUTF8(text); }

inline std::string from_icu(const icu::UnicodeString& text) {
  std::string bytes;
  text.toUTF8String(bytes);
  return bytes;
}

inline void check_icu(UErrorCode status) {
  if (U_FAILURE(status)) throw Error("ICU failed with {}", u_errorName(status));
}

}  // namespace heddle
