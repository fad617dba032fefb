#include "io/data/sharded_encoder.hpp"

#include <array>
#include <boost/algorithm/string/trim.hpp>

#include "io/data/labels.hpp"
#include "io/data/threaded_corpus.hpp"
#include "io/text/task_prefix.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Counts a text's unknown tokens, and all its tokens. Text in one language is the source.
struct UnknownTokens {
  int32_t id;
  bool one_language;
  std::array<int64_t, 2> tokens{};  ///< of the sources and of the targets
  std::array<int64_t, 2> unknown{};

  void add(Pair pair) {
    for (int side = 0; const std::span<const int32_t> ids : {pair.source, pair.target}) {
      tokens[side] += std::ssize(ids);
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
    if (one_language) return fmt::format("{:.3g}% of the tokens", percentage());
    return fmt::format("{:.3g}% of the source tokens and {:.3g}% of the target tokens", percentage(0),
                       percentage(1));
  }
};

}  // namespace

ShardedEncoder::ShardedEncoder(fs::path folder, Vocabulary vocabulary, const Preparation& preparation,
                               bool one_language, const std::vector<std::string>& labels)
    : folder_(std::move(folder)),
      vocabulary_(std::move(vocabulary)),
      preparation_(preparation),
      prefix_(vocabulary_.encode(preparation.prefix)),
      classes_(class_numbers(labels)),
      index_{.is_text = one_language,
             .prefix = prefix_.empty() ? "" : preparation.prefix,
             .keeps_layout = vocabulary_.keeps_layout(),
             .has_imported_vocabulary = vocabulary_.is_imported(),
             .labels = labels} {
  if (one_language && preparation.context <= vocabulary_.target_specials().count())
    throw InputError("--context {} leaves no room for text among the special tokens", preparation.context);
  const fs::path file = folder_ / DatasetIndex::vocabulary_file;
  write_atomically(file, vocabulary_.bytes());
  index_.vocabulary = FileDigest::of(file);
}

bool ShardedEncoder::lacks_prefix(const TextPair& text) const {
  return !prefix_.empty() && !has_prefix(boost::trim_copy(canonical(text.source)),
                                         boost::trim_copy(canonical(preparation_.prefix)));
}

/// An imported tokenizer gets the prefix and the source as one text, since the space between them may be a
/// part of a token.
Corpus ShardedEncoder::encode(std::span<const InputPair> pairs) const {
  Corpus corpus;
  for (const InputPair& pair : pairs) {
    const auto& [source, target] = pair.text;
    if (!pair.kept()) {
      corpus.add({}, {});
    } else if (!classes_.empty()) {
      corpus.add(vocabulary_.encode(source), vocabulary_.encode(target));
    } else {
      const bool joins = vocabulary_.is_imported() && lacks_prefix(pair.text);
      corpus.add(
          vocabulary_.encode(joins ? boost::trim_right_copy(preparation_.prefix) + ' ' + source : source),
          vocabulary_.encode_target(target));
    }
  }
  return corpus;
}

/// A block at a time, on all threads. `take` gets the pairs in order, on the calling thread.
void ShardedEncoder::encode_in_blocks(const PairSource& text,
                                      const std::function<void(InputPair&, Pair)>& take) const {
  constexpr size_t block_bytes = 4 << 20;
  for (bool more = true; more;) {
    std::vector<InputPair> block;
    size_t bytes = 0;
    for (InputPair pair; bytes < block_bytes && (more = text(pair)); block.push_back(pair))
      bytes += sizeof pair + pair.text.source.size() + pair.text.target.size();
    const Corpus pairs = corpus_in_parallel(std::ssize(block), [&](Range part) {
      return encode(std::span(block).subspan(part.begin, part.size()));
    });
    for (int64_t i = 0; i < pairs.size(); ++i) take(block[i], pairs[i]);
  }
}

std::vector<int32_t> ShardedEncoder::behind_prefix(const TextPair& text,
                                                   std::span<const int32_t> source) const {
  std::vector<int32_t> ids =
      !vocabulary_.is_imported() && lacks_prefix(text) ? prefix_ : std::vector<int32_t>();
  ids.insert(ids.end(), source.begin(), source.end());
  return ids;
}

int64_t ShardedEncoder::excess(int64_t source_tokens, int64_t target_tokens) const {
  if (!preparation_.positions) return 0;
  if (preparation_.for_decoder)
    return (vocabulary_.starts_prompts() ? 1 : 0) + source_tokens + target_tokens - *preparation_.positions;
  return std::max(source_tokens + vocabulary_.source_specials().count(),
                  target_tokens + vocabulary_.target_specials().count()) -
         *preparation_.positions;
}

/// Every part but a document's last fills the context, so an earlier EOS always marks a document's end.
bool ShardedEncoder::store(const InputPair& pair, Pair read, const std::function<void(Pair)>& take) {
  const SpecialTokens& specials = vocabulary_.target_specials();
  if (!classes_.empty()) {
    const auto [ids, is_truncated] = join_texts(read.source, read.target, vocabulary_,
                                                preparation_.cleaning.max_length, preparation_.for_decoder);
    index_.has_second_texts |= !read.target.empty();
    take({std::array{classes_.at(sentence_hash(pair.label))}, ids});
    return is_truncated;
  }
  if (index_.is_text) {
    for (std::span rest = read.source; !rest.empty();) {
      const std::span words = vocabulary_.first_words(rest, preparation_.context - specials.count());
      take({std::array{vocabulary_.eos()}, specials.around(words)});
      rest = rest.subspan(words.size());
    }
    return false;
  }
  // Only a validation pair can be too long here. A prompt keeps its end, and any other side its start.
  const std::vector<int32_t> whole = behind_prefix(pair.text, read.source);
  std::span<const int32_t> source = whole;
  std::span<const int32_t> target = read.target;
  const bool is_truncated = vocabulary_.is_imported() && excess(std::ssize(source), std::ssize(target)) > 0;
  if (is_truncated) {
    target = target.first(target.size() -
                          std::clamp<int64_t>(excess(1, std::ssize(target)), 0, std::ssize(target)));
    const int64_t kept =
        std::ssize(source) -
        std::clamp<int64_t>(excess(std::ssize(source), std::ssize(target)), 0, std::ssize(source));
    source = preparation_.for_decoder ? source.last(kept) : source.first(kept);
  }
  take({vocabulary_.source_specials().around(source), specials.around(target)});
  return is_truncated;
}

void ShardedEncoder::write_training(const PairSource& pairs, DropList& drops, Overlap& overlap) {
  Checksum fingerprint;
  for (const std::string& label : index_.labels) {
    const std::string line = label + '\n';
    fingerprint.add(std::as_bytes(std::span(line)));
  }
  int64_t truncated = 0;
  UnknownTokens unknown{vocabulary_.unknown(), index_.is_text || !classes_.empty()};
  Corpus shard;
  const auto flush = [&] { index_.training.add_indexed_shard(folder_, "train", std::exchange(shard, {})); };
  encode_in_blocks(pairs, [&](InputPair& input, Pair read) {
    if (!index_.is_text && classes_.empty()) {
      filter_by_length(input, read, vocabulary_, preparation_.cleaning);
      if (input.kept() && preparation_.positions &&
          excess(std::ssize(behind_prefix(input.text, read.source)), std::ssize(read.target)) > 0)
        input.drop = Drop::past_positions;
    }
    if (!input.kept()) return drops.add(input);
    unknown.add(read);
    overlap.add_training(input);
    const bool is_truncated = store(input, read, [&](Pair pair) {
      fingerprint.add(std::as_bytes(pair.source));
      fingerprint.add(std::as_bytes(pair.target));
      shard.add(pair);
      if (shard.size() == preparation_.shard_pairs) flush();
    });
    truncated += is_truncated ? 1 : 0;
  });
  if (shard.size() > 0) flush();
  index_.fingerprint = fingerprint.hex();
  drops.finish();
  if (truncated > 0)
    note("{} training texts are truncated to {} tokens (--max-length)", truncated,
         preparation_.cleaning.max_length);
  if (unknown.percentage() > preparation_.max_unknown) {
    throw InputError(
        "the vocabulary cannot spell the training text: {} are unknown; {}, or raise --max-unknown from {}",
        unknown.shares(),
        vocabulary_.is_imported() ? "choose a model of the text's language" : "learn one with --vocab-size",
        preparation_.max_unknown);
  }
  if (unknown.percentage() > 0)
    note("in the training text, {} are unknown to the vocabulary", unknown.shares());
}

void ShardedEncoder::write_validation(const std::string& name, std::span<const InputPair> pairs) {
  Corpus shard;
  std::vector<TextPair> text;
  int64_t truncated = 0;
  UnknownTokens unknown{vocabulary_.unknown(), index_.is_text || !classes_.empty()};
  for (const InputPair& input : pairs) {
    const Corpus read = encode({&input, 1});
    unknown.add(read[0]);
    truncated += store(input, read[0], [&](Pair stored) { shard.add(stored); }) ? 1 : 0;
    TextPair& pair = text.emplace_back(input.text);
    if (!classes_.empty())
      pair = {pair.target.empty() ? pair.source : pair.source + '\t' + pair.target, input.label};
    if (!vocabulary_.keeps_layout()) pair.join_lines();
    if (index_.is_text) std::swap(pair.source, pair.target);
    if (lacks_prefix(pair)) pair.source.insert(0, preparation_.prefix + ' ');
  }
  if (truncated > 0) {
    note("in validation set {}, {} {} are truncated to {} tokens", name, truncated,
         classes_.empty() ? "pairs" : "texts",
         classes_.empty() ? preparation_.positions.value_or(0) : preparation_.cleaning.max_length);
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
