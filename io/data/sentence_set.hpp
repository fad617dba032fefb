/// Hashes of normalised text, for finding duplicates and overlap.
#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_set>

namespace heddle {

/// Spacing, invisible marks and Unicode's normal form do not change it.
std::uint64_t sentence_hash(std::string_view sentence, std::uint64_t seed = 0);

/// The same, but spacing does change it.
std::uint64_t layout_hash(std::string_view document);

/// Whether it has a line end, a tab or an indentation.
inline bool has_layout(std::string_view document) {
  return document.starts_with("  ") || document.find_first_of("\n\t") != std::string_view::npos;
}

/// Sentences by their hashes.
class SentenceSet {
 public:
  void add(std::string_view sentence) { hashes_.insert(sentence_hash(sentence)); }
  bool contains(std::string_view sentence) const {
    return !hashes_.empty() && hashes_.contains(sentence_hash(sentence));
  }

 private:
  std::unordered_set<std::uint64_t> hashes_;
};

}  // namespace heddle
