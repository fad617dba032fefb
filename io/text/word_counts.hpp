/// A text as its distinct words and their counts, which is all that BPE learns from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace heddle {

/// A word begins with the white space before it. Text without spaces has long words that seldom repeat, so
/// past 32 MiB of those a sample stands for them all. The counts do not depend on the order of the text.
class WordCounts {
 public:
  /// The text must be as the vocabulary will see it. Unless layout is kept, one space separates words.
  void add(std::string_view text, bool keep_layout);

  const std::unordered_map<std::string, std::int64_t>& counts() const { return counts_; }

  /// Whether long words that do not repeat make up much of the text, as in Chinese, Japanese and Thai.
  bool lacks_spaces() const;

  /// Those that can be pieces, but for the space. The most frequent come first.
  std::u32string ranked_characters() const;

 private:
  void add_word(std::string word);
  void halve_the_sample();
  bool is_sampled(const std::string& word) const;

  std::unordered_map<std::string, std::int64_t> counts_;
  std::int64_t text_bytes_ = 0;
  std::int64_t long_word_bytes_ = 0;  ///< of the distinct ones in the sample
  std::int64_t one_in_ = 1;           ///< so many long words are sampled
};

}  // namespace heddle
