/// Sentence pairs as token ids, in memory.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// In a target, where nothing is to be predicted.
constexpr int32_t no_label = -1;

/// As it is stored, both sides have their special tokens, such as EOS. Text in one language is a target whose
/// source is EOS alone, and a labelled text is one whose source is the number of its class. A pair views its
/// corpus, and is valid until that grows or is destroyed.
struct Pair {
  std::span<const int32_t> source;
  std::span<const int32_t> target;
  /// What the model reads in place of the shifted target, which is then no_label wherever it predicts
  /// nothing.
  std::span<const int32_t> input = {};
  int32_t second_text = 0;  ///< the position in that input at which it begins; 0 if there is only one

  int64_t labels() const { return std::ssize(target) - std::ranges::count(target, no_label); }
};

/// One language's sentences, end to end.
struct Sentences {
  std::vector<int32_t> tokens;
  std::vector<int64_t> offsets = {0};  ///< sentence i is tokens [offsets[i], offsets[i + 1])
  int64_t longest = 0;

  int64_t size() const { return std::ssize(offsets) - 1; }

  std::span<const int32_t> operator[](int64_t i) const {
    return {tokens.begin() + offsets[i], tokens.begin() + offsets[i + 1]};
  }

  void add(std::span<const int32_t> sentence) {
    tokens.insert(tokens.end(), sentence.begin(), sentence.end());
    offsets.push_back(std::ssize(tokens));
    longest = std::max<int64_t>(longest, std::ssize(sentence));
  }
};

/// Every count and length includes EOS.
struct Totals {
  int64_t pairs = 0;
  int64_t source_tokens = 0;
  int64_t target_tokens = 0;
  int64_t longest_source = 0;
  int64_t longest_target = 0;
  int64_t longest_pair = 0;  ///< with both its sides

  int64_t longest() const { return std::max(longest_source, longest_target); }

  void add(const Totals& more) {
    pairs += more.pairs;
    source_tokens += more.source_tokens;
    target_tokens += more.target_tokens;
    longest_source = std::max(longest_source, more.longest_source);
    longest_target = std::max(longest_target, more.longest_target);
    longest_pair = std::max(longest_pair, more.longest_pair);
  }
};

/// Every count and length includes EOS.
class Corpus {
 public:
  void add(std::span<const int32_t> source, std::span<const int32_t> target) { add({source, target}); }

  void add(Pair pair) {
    sources_.add(pair.source);
    targets_.add(pair.target);
    longest_pair_ = std::max(longest_pair_, std::ssize(pair.source) + std::ssize(pair.target));
    if (pair.input.empty()) return;
    while (inputs_.size() + 1 < size()) inputs_.add({});
    inputs_.add(pair.input);
    second_texts_.resize(size());
    second_texts_.back() = pair.second_text;
  }

  int64_t size() const { return sources_.size(); }
  Pair operator[](int64_t i) const {
    if (i >= inputs_.size()) return {sources_[i], targets_[i]};
    return {sources_[i], targets_[i], inputs_[i], second_texts_[i]};
  }

  int64_t source_tokens() const { return std::ssize(sources_.tokens); }
  int64_t target_tokens() const { return std::ssize(targets_.tokens); }
  Totals totals() const {
    return {size(), source_tokens(), target_tokens(), sources_.longest, targets_.longest, longest_pair_};
  }

  const Sentences& sources() const { return sources_; }
  const Sentences& targets() const { return targets_; }

 private:
  Sentences sources_;
  Sentences targets_;
  Sentences inputs_;  ///< up to the last pair that has one
  std::vector<int32_t> second_texts_;
  int64_t longest_pair_ = 0;
};

}  // namespace heddle
