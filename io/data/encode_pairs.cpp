#include "io/data/encode_pairs.hpp"

#include "io/data/corpus_in_parallel.hpp"

namespace heddle {

namespace {

/// Returns whether the text may have more.
bool read_block(const PairSource& text, std::vector<InputPair>& block) {
  constexpr size_t block_bytes = 4 << 20;
  block.clear();
  InputPair pair;
  for (size_t bytes = 0; bytes < block_bytes;
       bytes += sizeof pair + pair.text.source.size() + pair.text.target.size()) {
    if (!text(pair)) return false;
    block.push_back(pair);
  }
  return true;
}

void add_encoded(Corpus& corpus, const TextPair& pair, const Vocabulary& vocabulary) {
  std::vector<int32_t> source = vocabulary.encode(pair.source);
  std::vector<int32_t> target = vocabulary.encode_target(pair.target);
  source.push_back(vocabulary.eos());
  target.push_back(vocabulary.eos());
  corpus.add(source, target);
}

}  // namespace

Corpus encode(std::span<const TextPair> text, const Vocabulary& vocabulary) {
  Corpus corpus;
  for (const TextPair& pair : text) add_encoded(corpus, pair, vocabulary);
  return corpus;
}

void encode_pairs(const PairSource& text, const Vocabulary& vocabulary,
                  const std::function<void(InputPair&, Pair)>& take) {
  std::vector<InputPair> block;
  for (bool more = true; more;) {
    more = read_block(text, block);
    const Corpus pairs = corpus_in_parallel(std::ssize(block), [&](Range part) {
      Corpus corpus;
      for (int64_t i = part.begin; i < part.end; ++i) {
        if (block[i].kept()) {
          add_encoded(corpus, block[i].text, vocabulary);
        } else {
          corpus.add({}, {});
        }
      }
      return corpus;
    });
    for (int64_t i = 0; i < pairs.size(); ++i) take(block[i], pairs[i]);
  }
}

}  // namespace heddle
