#include "io/data/batches.hpp"

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

Draw draw_batch(const Corpus& corpus, Cursor cursor, int64_t batch_tokens, uint64_t seed) {
  if (!Range{0, corpus.size()}.contains(cursor.pairs)) {
    throw Error("cannot draw a batch at pair {} of {}", cursor.pairs, corpus.size());
  }
  const Permutation order(corpus.size(), Random(seed).at("order").at(cursor.pass));
  const int64_t left = corpus.target_tokens() - cursor.tokens;
  const bool last_two = left > batch_tokens && left / 2 < batch_tokens;
  const int64_t limit = cursor.tokens + (last_two ? divide_up(left, 2) : std::min(left, batch_tokens));

  std::vector<Pair> pairs;
  for (; cursor.pairs < corpus.size(); ++cursor.pairs) {
    const Pair pair = corpus[order[cursor.pairs]];
    if (!pairs.empty() && cursor.tokens + std::ssize(pair.target) > limit) return {std::move(pairs), cursor};
    pairs.push_back(pair);
    cursor.tokens += std::ssize(pair.target);
  }
  return {std::move(pairs), {.pass = cursor.pass + 1}};
}

}  // namespace heddle
