#include "io/data/sharded_encoder.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <utility>

#include "io/data/encode_pairs.hpp"
#include "io/data/unknown_tokens.hpp"
#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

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

/// Every part but a document's last fills the context, so that a model meets a false end only there.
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
  UnknownTokens unknown(vocabulary_.unknown(), index_.is_text);
  Corpus shard;
  const auto flush = [&] { index_.training.add_indexed_shard(folder_, "train", std::exchange(shard, {})); };
  encode_pairs(pairs, vocabulary_, [&](InputPair& input, Pair read) {
    if (!index_.is_text) judge_lengths(input, read, vocabulary_, preparation_.cleaning);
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
  const Corpus read = encode(text, vocabulary_);
  Corpus shard;
  UnknownTokens unknown(vocabulary_.unknown(), index_.is_text);
  for (int64_t i = 0; i < read.size(); ++i) {
    unknown.add(read[i]);
    store(text[i], read[i], [&](Pair pair) { shard.add(pair); });
  }
  if (unknown.percentage() > 0)
    note("in validation set {}, {} are unknown to the vocabulary", name, unknown.shares());
  for (TextPair& pair : text) {
    if (!vocabulary_.keeps_layout()) pair.join_lines();
    if (index_.is_text) std::swap(pair.source, pair.target);
    if (lacks_prefix(pair)) pair.source.insert(0, preparation_.prefix + ' ');
  }
  if (name == main_validation) {
    index_.validation.add_shard(folder_, "valid", shard, text);
  } else {
    index_.extra_validation[name].add_shard(folder_, "valid-" + name, shard, text);
  }
}

}  // namespace heddle
