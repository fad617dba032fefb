#include "io/data/encoding.hpp"

#include "io/data/parallel_corpus.hpp"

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
    const Corpus pairs = corpus_in_parallel(std::ssize(block), [&](Range part) {
      return encode(std::span(block).subspan(part.begin, part.size()), vocabulary);
    });
    for (int64_t i = 0; i < pairs.size(); ++i) take(pairs[i]);
  }
}

}  // namespace heddle
