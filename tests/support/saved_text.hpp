/// Text as other programs save it.
#pragma once

#include "tests/support/program.hpp"

namespace heddle {

inline std::string gzip(const std::string& bytes) { return run({"gzip"}, bytes).out; }

inline std::string in_encoding(const std::string& text, const std::string& encoding) {
  return run({"iconv", "-f", "utf-8", "-t", encoding}, text).out;
}

}  // namespace heddle
