#include "io/text/bpe.hpp"

#include <unicode/uscript.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <queue>
#include <unordered_set>
#include <utility>

#include "io/text/unicode.hpp"

namespace heddle {

namespace {

/// A character, or the result of a merge.
struct Symbol {
  std::u32string text;  ///< empty for what is never merged
  UScriptCode script = USCRIPT_INVALID_CODE;

  bool is_white_space() const { return !text.empty() && script == USCRIPT_INVALID_CODE; }
};

/// Japanese mixes its three scripts within words, and a space has none.
UScriptCode script_of(char32_t letter) {
  if (letter == ' ' || letter == '\t' || letter == '\n') return USCRIPT_INVALID_CODE;
  UErrorCode status = U_ZERO_ERROR;
  const UScriptCode script = uscript_getScript(static_cast<UChar32>(letter), &status);
  const bool is_kana = script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA || letter == U'ー';
  return is_kana ? USCRIPT_HAN : script;
}

bool may_merge(const Symbol& left, const Symbol& right) {
  constexpr size_t longest_piece = 16;
  if (left.text.empty() || right.text.empty() || left.text.size() + right.text.size() > longest_piece)
    return false;
  if (right.is_white_space()) return left.is_white_space();
  if (right.text.front() == ' ') return false;
  if (left.is_white_space()) return left.text == U" ";
  return left.script == right.script || right.script == USCRIPT_INHERITED;
}

/// The words lie end to end in cells, one for each character. Each pair of symbols lists the cells at which
/// it has stood, so a merge visits only those.
class BpeLearner {
 public:
  BpeLearner(const WordCounts& words, std::u32string_view alphabet) {
    std::unordered_map<char32_t, int32_t> ids;
    for (const char32_t letter : U' ' + std::u32string(alphabet)) {
      ids[letter] = static_cast<int32_t>(symbols_.size());
      symbols_.push_back({{letter}, script_of(letter)});
    }
    // Their order decides between pairs of equal count.
    std::vector<std::pair<std::string_view, int64_t>> sorted(words.counts().begin(), words.counts().end());
    std::ranges::sort(sorted);
    for (const auto& [word, count] : sorted) {
      const auto weight = static_cast<int32_t>(std::min<int64_t>(count, INT32_MAX));
      for (const char32_t letter : code_points(word)) cells_.push_back({ids[letter], weight});
      cells_.emplace_back();
    }
    for (int64_t at = 1; at + 1 < std::ssize(cells_); ++at) count_pair_at(at);
    queue_new_pairs();
  }

  /// Merges the most frequent pair, and returns its text. None if no pair is left.
  std::optional<std::u32string> merge_next() {
    while (!queue_.empty()) {
      const auto [count, negated] = queue_.top();
      queue_.pop();
      if (pairs_[-negated].count == count) return merge(-negated);
      queue(-negated);
    }
    return std::nullopt;
  }

 private:
  static constexpr int32_t no_pair = -1;

  struct Cell {
    int32_t symbol = 0;      ///< that starts here; in the last cell of a longer one, minus its length
    int32_t weight = 0;      ///< the count of its word
    int32_t pair = no_pair;  ///< that starts here
  };

  struct SymbolPair {
    int64_t count = 0;
    std::vector<uint32_t> places;  ///< ascending; it may since have left some
  };

  int64_t next(int64_t at) const {
    return at + std::max<int64_t>(1, std::ssize(symbols_[cells_[at].symbol].text));
  }
  int64_t previous(int64_t at) const { return at + std::min(-1, cells_[at - 1].symbol); }

  void count_pair_at(int64_t at) {
    const int32_t left = cells_[at].symbol;
    const int32_t right = cells_[next(at)].symbol;
    if (!may_merge(symbols_[left], symbols_[right])) return;
    const auto [entry, is_new] = new_pairs_.try_emplace(int64_t{left} << 32 | right, pairs_.size());
    if (is_new) pairs_.emplace_back();
    cells_[at].pair = entry->second;
    pairs_[entry->second].count += cells_[at].weight;
    pairs_[entry->second].places.push_back(at);
  }

  void forget_pair_at(int64_t at) {
    if (cells_[at].pair != no_pair)
      pairs_[std::exchange(cells_[at].pair, no_pair)].count -= cells_[at].weight;
  }

  std::u32string merge(int32_t pair) {
    const auto symbol = static_cast<int32_t>(symbols_.size());
    for (const int64_t at : std::exchange(pairs_[pair].places, {})) {
      if (cells_[at].pair != pair) continue;
      const int64_t second = next(at);
      const int64_t end = next(second);
      if (std::ssize(symbols_) == symbol) {
        const Symbol& left = symbols_[cells_[at].symbol];
        const Symbol& right = symbols_[cells_[second].symbol];
        symbols_.push_back({left.text + right.text, left.is_white_space() ? right.script : left.script});
      }
      for (const int64_t place : {previous(at), at, second}) forget_pair_at(place);
      cells_[at].symbol = symbol;
      cells_[end - 1].symbol = static_cast<int32_t>(at - end);
      for (const int64_t place : {previous(at), at}) count_pair_at(place);
    }
    queue_new_pairs();
    return symbols_.back().text;
  }

  void queue(int32_t pair) {
    if (pairs_[pair].count > 0) queue_.emplace(pairs_[pair].count, -pair);
  }

  /// A pair gains places only in the merge that makes one of its symbols. After that its count can only fall.
  void queue_new_pairs() {
    for (const auto& [symbols, pair] : std::exchange(new_pairs_, {})) queue(pair);
  }

  std::vector<Symbol> symbols_{1};  ///< the first ends a word, or is a character outside the alphabet
  std::vector<Cell> cells_{1};
  std::deque<SymbolPair> pairs_;
  std::unordered_map<int64_t, int32_t> new_pairs_;          ///< by their two symbols
  std::priority_queue<std::pair<int64_t, int32_t>> queue_;  ///< a count that may be stale, and minus the pair
};

}  // namespace

std::vector<std::string> learn_bpe(const WordCounts& words, std::u32string_view alphabet, size_t count) {
  BpeLearner learner(words, alphabet);
  std::vector<std::string> pieces;
  // Two merges may spell the same text.
  std::unordered_set<std::u32string> known;
  while (pieces.size() < count) {
    const std::optional<std::u32string> text = learner.merge_next();
    if (!text) break;
    if (known.insert(*text).second) pieces.push_back(utf8(*text));
  }
  return pieces;
}

}  // namespace heddle
