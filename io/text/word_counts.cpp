#include "io/text/word_counts.hpp"

#include <algorithm>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

bool is_long(const std::string& word) { return word.size() > 32; }

}  // namespace

void WordCounts::add(std::string_view text, bool keep_layout) {
  constexpr std::string_view white_space = " \t\n";
  constexpr size_t longest_run = 1 << 14;
  text_bytes_ += std::ssize(text);
  for (bool first = true; !text.empty(); first = false) {
    const size_t begin = std::min(text.find_first_not_of(white_space), text.size());
    const size_t end = std::min(text.find_first_of(white_space, begin), text.size());
    if (!keep_layout && begin == end) break;
    // SentencePiece puts a space before a text.
    std::string word = first || !keep_layout ? " " : "";
    word += text.substr(0, end).substr(keep_layout ? 0 : begin);
    text.remove_prefix(end);
    for (size_t at = 0, cut = 0; at < word.size(); at = cut) {
      cut = character_end(word, at + longest_run);
      add_word(word.substr(at, cut - at));
    }
  }
}

void WordCounts::add_word(std::string word) {
  constexpr int64_t most_bytes = 32 << 20;
  if (!is_long(word)) {
    ++counts_[std::move(word)];
  } else if (is_sampled(word)) {
    if (!counts_.contains(word)) long_word_bytes_ += std::ssize(word);
    counts_[std::move(word)] += one_in_;
    while (long_word_bytes_ > most_bytes) halve_the_sample();
  }
}

bool WordCounts::is_sampled(const std::string& word) const {
  return std::hash<std::string>()(word) % one_in_ == 0;
}

void WordCounts::halve_the_sample() {
  one_in_ *= 2;
  std::erase_if(counts_, [&](const auto& entry) { return is_long(entry.first) && !is_sampled(entry.first); });
  long_word_bytes_ = 0;
  for (auto& [word, count] : counts_) {
    if (!is_long(word)) continue;
    count *= 2;
    long_word_bytes_ += std::ssize(word);
  }
}

bool WordCounts::lacks_spaces() const {
  constexpr int64_t negligible_bytes = 1 << 16;
  return long_word_bytes_ * one_in_ > std::max(negligible_bytes, text_bytes_ / 20);
}

std::u32string WordCounts::ranked_characters() const {
  std::unordered_map<char32_t, int64_t> counts;
  for (const auto& [word, count] : counts_) {
    for (const char32_t letter : code_points(word)) counts[letter] += count;
  }
  // SentencePiece has its own uses for NUL and the two marks.
  for (const char32_t letter : {U' ', U'\0', U'\u2581', U'\u2585', U'\r'}) counts.erase(letter);
  std::u32string ranked;
  for (const auto& entry : counts) ranked += entry.first;
  std::ranges::sort(ranked, {}, [&](char32_t letter) { return std::pair(-counts[letter], letter); });
  return ranked;
}

}  // namespace heddle
