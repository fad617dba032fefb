#include "io/scoring/ngrams.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

void check_aligned(const Lines& hypotheses, std::span<const Lines> references) {
  if (references.empty()) throw Error("there is no reference to score against");
  for (const Lines& reference : references) {
    if (reference.size() != hypotheses.size()) {
      throw Error("cannot score {} hypotheses against {} references", hypotheses.size(), reference.size());
    }
  }
}

Ngrams ngrams_of(std::u32string_view symbols, int64_t n) {
  Ngrams ngrams;
  for (int64_t i = 0; i + n <= std::ssize(symbols); ++i) ++ngrams[symbols.substr(i, n)];
  return ngrams;
}

int64_t count_shared(const Ngrams& left, const Ngrams& right) {
  int64_t shared = 0;
  for (const auto& [ngram, count] : left) {
    if (const auto other = right.find(ngram); other != right.end()) shared += std::min(count, other->second);
  }
  return shared;
}

}  // namespace heddle
