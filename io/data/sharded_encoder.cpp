#include "io/data/sharded_encoder.hpp"

#include <array>
#include <boost/algorithm/string/trim.hpp>

#include "io/data/threaded_corpus.hpp"
#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Every side ends in EOS, but a pair that is dropped has no ids.
Corpus encode(std::span<const InputPair> pairs, const Vocabulary& vocabulary) {
  Corpus corpus;
  for (const InputPair& pair : pairs) {
    std::vector<int32_t> source;
    std::vector<int32_t> target;
    if (pair.kept()) {
      source = vocabulary.encode(pair.text.source);
      target = vocabulary.encode_target(pair.text.target);
      source.push_back(vocabulary.eos());
      target.push_back(vocabulary.eos());
    }
    corpus.add(source, target);
  }
  return corpus;
}

/// A block at a time, on all threads. `take` gets the pairs in order, on the calling thread.
void encode_in_blocks(const PairSource& text, const Vocabulary& vocabulary,
                      const std::function<void(InputPair&, Pair)>& take) {
  constexpr size_t block_bytes = 4 << 20;
  for (bool more = true; more;) {
    std::vector<InputPair> block;
    size_t bytes = 0;
    for (InputPair pair; bytes < block_bytes && (more = text(pair)); block.push_back(pair))
      bytes += sizeof pair + pair.text.source.size() + pair.text.target.size();
    const Corpus pairs = corpus_in_parallel(std::ssize(block), [&](Range part) {
      return encode(std::span(block).subspan(part.begin, part.size()), vocabulary);
    });
    for (int64_t i = 0; i < pairs.size(); ++i) take(block[i], pairs[i]);
  }
}

/// Counts a text's unknown tokens, and all its tokens but EOS. Text in one language is the source.
struct UnknownTokens {
  int32_t id;
  bool one_language;
  std::array<int64_t, 2> tokens{};  ///< of the sources and of the targets
  std::array<int64_t, 2> unknown{};

  void add(Pair pair) {
    for (int side = 0; const std::span<const int32_t> ids : {pair.source, pair.target}) {
      tokens[side] += std::ssize(ids) - 1;
      unknown[side++] += std::ranges::count(ids, id);
    }
  }

  double percentage(int side) const {
    return 100.0 * static_cast<double>(unknown[side]) /
           static_cast<double>(std::max<int64_t>(1, tokens[side]));
  }

  /// Of the side that has more.
  double percentage() const { return std::max(percentage(0), percentage(1)); }

  std::string shares() const {
    if (one_language) return fmt::format("{:.3g}% of the tokens", percentage(0));
    return fmt::format("{:.3g}% of the source tokens and {:.3g}% of the target tokens", percentage(0),
                       percentage(1));
  }
};

}  // namespace

ShardedEncoder::ShardedEncoder(fs::path folder, Vocabulary vocabulary, const Preparation& preparation,
                               bool one_language)
    : folder_(std::move(folder)),
      vocabulary_(std::move(vocabulary)),
      preparation_(preparation),
      prefix_(vocabulary_.encode(preparation.prefix)),
      index_{.is_text = one_language,
             .prefix = prefix_.empty() ? "" : preparation.prefix,
             .keeps_layout = vocabulary_.keeps_layout()} {
  const fs::path file = folder_ / DatasetIndex::vocabulary_file;
  write_atomically(file, vocabulary_.bytes());
  index_.vocabulary = FileDigest::of(file);
}

bool ShardedEncoder::lacks_prefix(const TextPair& text) const {
  return !prefix_.empty() && !has_prefix(boost::trim_copy(canonical(text.source)),
                                         boost::trim_copy(canonical(preparation_.prefix)));
}

/// Every part but a document's last fills the context, so an earlier EOS always marks a document's end.
void ShardedEncoder::store(const TextPair& text, Pair read, const std::function<void(Pair)>& take) const {
  if (!index_.is_text) {
    std::vector<int32_t> source = lacks_prefix(text) ? prefix_ : std::vector<int32_t>();
    source.insert(source.end(), read.source.begin(), read.source.end());
    return take({source, read.target});
  }
  for (std::span rest = read.source.first(read.source.size() - 1); !rest.empty();) {
    const std::span words = vocabulary_.first_words(rest, preparation_.context - 1);
    std::vector<int32_t> part(words.begin(), words.end());
    part.push_back(vocabulary_.eos());
    take({std::span(part).last(1), part});
    rest = rest.subspan(words.size());
  }
}

void ShardedEncoder::write_training(const PairSource& pairs, DropList& drops, Overlap& overlap) {
  Checksum fingerprint;
  UnknownTokens unknown{vocabulary_.unknown(), index_.is_text};
  Corpus shard;
  const auto flush = [&] { index_.training.add_indexed_shard(folder_, "train", std::exchange(shard, {})); };
  encode_in_blocks(pairs, vocabulary_, [&](InputPair& input, Pair read) {
    if (!index_.is_text) filter_by_length(input, read, vocabulary_, preparation_.cleaning);
    if (!input.kept()) return drops.add(input);
    unknown.add(read);
    overlap.add_training(input.text);
    store(input.text, read, [&](Pair pair) {
      fingerprint.add(std::as_bytes(pair.source));
      fingerprint.add(std::as_bytes(pair.target));
      shard.add(pair);
      if (shard.size() == preparation_.shard_pairs) flush();
    });
  });
  if (shard.size() > 0) flush();
  index_.fingerprint = fingerprint.hex();
  drops.finish();
  if (unknown.percentage() > preparation_.max_unknown) {
    throw InputError(
        "the vocabulary cannot spell the training text: {} are unknown; learn one with --vocab-size, or "
        "raise --max-unknown from {}",
        unknown.shares(), preparation_.max_unknown);
  }
  if (unknown.percentage() > 0)
    note("in the training text, {} are unknown to the vocabulary", unknown.shares());
}

void ShardedEncoder::write_validation(const std::string& name, std::vector<TextPair> text) {
  Corpus shard;
  UnknownTokens unknown{vocabulary_.unknown(), index_.is_text};
  for (TextPair& pair : text) {
    const Corpus read = encode(std::array{InputPair{pair}}, vocabulary_);
    unknown.add(read[0]);
    store(pair, read[0], [&](Pair stored) { shard.add(stored); });
    if (!vocabulary_.keeps_layout()) pair.join_lines();
    if (index_.is_text) std::swap(pair.source, pair.target);
    if (lacks_prefix(pair)) pair.source.insert(0, preparation_.prefix + ' ');
  }
  if (unknown.percentage() > 0)
    note("in validation set {}, {} are unknown to the vocabulary", name, unknown.shares());
  if (name == main_validation) {
    index_.validation.add_shard(folder_, "valid", shard, text);
  } else {
    index_.extra_validation[name].add_shard(folder_, "valid-" + name, shard, text);
  }
}

}  // namespace heddle
