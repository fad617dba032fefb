#include "io/data/encoding.hpp"

#include <future>

#include "parallel/core/threads.hpp"

namespace heddle {

namespace {

/// Returns whether the text may have more.
bool read_block(const PairSource& text, std::vector<TextPair>& block) {
  constexpr size_t block_bytes = 4 << 20;
  block.clear();
  TextPair pair;
  for (size_t bytes = 0; bytes < block_bytes;
       bytes += sizeof pair + pair.source.size() + pair.target.size()) {
    if (!text(pair)) return false;
    block.push_back(pair);
  }
  return true;
}

}  // namespace

Corpus encode(std::span<const TextPair> text, const Vocabulary& vocabulary) {
  const auto ids_of = [&](std::string_view line) {
    std::vector<int32_t> ids = vocabulary.encode(line);
    ids.push_back(vocabulary.eos());
    return ids;
  };
  Corpus corpus;
  for (const TextPair& pair : text) corpus.add(ids_of(pair.source), ids_of(pair.target));
  return corpus;
}

void encode_pairs(const PairSource& text, const Vocabulary& vocabulary,
                  const std::function<void(Pair)>& take) {
  std::vector<TextPair> block;
  for (bool more = true; more;) {
    more = read_block(text, block);
    // No exception may leave an OpenMP thread, so a future carries each one's result.
    std::vector<std::future<Corpus>> parts(thread_count());
    in_parallel(std::ssize(block), [&](Range part, int thread) {
      std::packaged_task task(encode);
      parts[thread] = task.get_future();
      task(std::span(block).subspan(part.begin, part.size()), vocabulary);
    });
    for (std::future<Corpus>& part : parts) {
      const Corpus pairs = part.get();
      for (int64_t i = 0; i < pairs.size(); ++i) take(pairs[i]);
    }
  }
}

}  // namespace heddle
