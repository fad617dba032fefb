/// Sentence pairs as token ids, in memory.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// In a target, where nothing is to be predicted.
constexpr int32_t no_label = -1;

/// As it is stored, both sides end in EOS, and text in one language is a target whose source is EOS alone. A
/// pair views its corpus, and is valid until that grows or is destroyed.
struct Pair {
  std::span<const int32_t> source;
  std::span<const int32_t> target;
  std::span<const int32_t> masked_input = {};  ///< for masked LM; the target is then no_label where unmasked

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

  int64_t longest() const { return std::max(longest_source, longest_target); }

  void add(const Totals& more) {
    pairs += more.pairs;
    source_tokens += more.source_tokens;
    target_tokens += more.target_tokens;
    longest_source = std::max(longest_source, more.longest_source);
    longest_target = std::max(longest_target, more.longest_target);
  }
};

/// Every count and length includes EOS.
class Corpus {
 public:
  void add(std::span<const int32_t> source, std::span<const int32_t> target) { add({source, target}); }

  /// Either all pairs are masked, or none.
  void add(Pair pair) {
    sources_.add(pair.source);
    targets_.add(pair.target);
    if (!pair.masked_input.empty()) masked_inputs_.add(pair.masked_input);
  }

  int64_t size() const { return sources_.size(); }
  Pair operator[](int64_t i) const {
    return {sources_[i], targets_[i],
            masked_inputs_.size() > 0 ? masked_inputs_[i] : std::span<const int32_t>()};
  }

  int64_t source_tokens() const { return std::ssize(sources_.tokens); }
  int64_t target_tokens() const { return std::ssize(targets_.tokens); }
  Totals totals() const {
    return {size(), source_tokens(), target_tokens(), sources_.longest, targets_.longest};
  }

  const Sentences& sources() const { return sources_; }
  const Sentences& targets() const { return targets_; }

 private:
  Sentences sources_;
  Sentences targets_;
  Sentences masked_inputs_;
};

}  // namespace heddle
