#include "io/data/preparation.hpp"

#include "io/data/dataset_draft.hpp"
#include "io/data/spool.hpp"
#include "io/text/unicode.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// Encodes pairs and writes them out as shards, keeping the index of what it has written.
class ShardedEncoder {
 public:
  ShardedEncoder(fs::path folder, Vocabulary vocabulary)
      : folder_(std::move(folder)), vocabulary_(std::move(vocabulary)) {
    const fs::path file = folder_ / DatasetIndex::vocabulary_file;
    write_atomically(file, vocabulary_.bytes());
    index_.vocabulary = Stamp::of(file);
  }

  const DatasetIndex& index() const { return index_; }

  void write_training(const PairSource& pairs, const Preparation& preparation, Drops& drops) {
    Checksum fingerprint;
    Corpus shard;
    const auto flush = [&] { index_.training.add_shard(folder_, "train", std::exchange(shard, {})); };
    for (TextPair pair; pairs(pair);) {
      const std::vector<int32_t> source = encode(pair.source);
      const std::vector<int32_t> target = encode(pair.target);
      const auto [shorter, longer] = std::minmax({std::ssize(source) - 1, std::ssize(target) - 1});
      if (shorter == 0) {
        ++drops.empty;  // not blank, but a vocabulary from elsewhere may normalise it away
      } else if (longer > preparation.max_length) {
        ++drops.too_long;
      } else {
        fingerprint.add(std::as_bytes(std::span(source)));
        fingerprint.add(std::as_bytes(std::span(target)));
        shard.add(source, target);
      }
      if (shard.size() == preparation.shard_pairs) flush();
    }
    if (shard.size() > 0) flush();
    index_.fingerprint = fingerprint.hex();
  }

  void write_validation(std::span<const TextPair> text) {
    Corpus shard;
    for (const TextPair& pair : text) shard.add(encode(pair.source), encode(pair.target));
    index_.validation.add_shard(folder_, "valid", shard, text);
  }

 private:
  std::vector<int32_t> encode(std::string_view line) const {
    std::vector<int32_t> ids = vocabulary_.encode(line);
    ids.push_back(vocabulary_.eos());
    return ids;
  }

  fs::path folder_;
  Vocabulary vocabulary_;
  DatasetIndex index_;
};

std::vector<TextPair> read_all(const PairSource& source, const std::string& name) {
  std::vector<TextPair> pairs;
  for (TextPair pair; source(pair);) pairs.push_back(pair);
  if (pairs.empty()) throw InputError("{} hold no sentence pair for validation", name);
  return pairs;
}

/// The pairs with text on both sides, of which there must be one.
PairSource without_empty_sides(ParallelText& text, Drops& drops) {
  return [&text, &drops, any = false](TextPair& pair) mutable {
    for (; text.next(pair); ++drops.empty) {
      if (!is_blank_line(pair.source) && !is_blank_line(pair.target)) return any = true;
    }
    if (!any) throw InputError("{} hold no usable pair: none has text on both sides", text.name());
    return false;
  };
}

/// Copies the pairs to a file, and so learns how many there are.
class CountedPairs {
 public:
  CountedPairs(const fs::path& file, const PairSource& pairs, int64_t hold_out)
      : spool_(file, [&](TextPair& pair) { return pairs(pair) && ++count_ > 0; }),
        held_out_(std::min(hold_out, divide_up(count_ - 1, 10))) {}

  /// Either the held-out pairs, which are evenly spaced and about a tenth at most, or all the others.
  PairSource replay(bool held_out) const {
    return [pairs = spool_.replay(), held_out, count = count_, wanted = held_out_,
            seen = int64_t{0}](TextPair& pair) mutable {
      while (pairs(pair)) {
        if ((++seen * wanted % count < wanted) == held_out) return true;
      }
      return false;
    };
  }

 private:
  int64_t count_ = 0;
  Spool spool_;
  int64_t held_out_;
};

Vocabulary learn_from(const PairSource& pairs, const Preparation& preparation) {
  TextPair pair;
  bool target_is_next = false;
  const auto next_sentence = [&](std::string& sentence) {
    if (!target_is_next && !pairs(pair)) return false;
    sentence = target_is_next ? pair.target : pair.source;
    target_is_next = !target_is_next;
    return true;
  };
  return learn_vocabulary(next_sentence, preparation.vocabulary_size, preparation.reserved_tags);
}

}  // namespace

Drops prepare_dataset(ParallelText training, std::optional<ParallelText> validation,
                      const Preparation& preparation, const fs::path& out) {
  const DatasetDraft draft(out);
  // The small text comes first, so that a fault in it is found at once.
  std::vector<TextPair> validation_text;
  if (validation) {
    validation_text = read_all(std::bind_front(&ParallelText::next, &*validation), validation->name());
  }

  Drops drops;
  PairSource pairs = without_empty_sides(training, drops);
  PairSource to_learn_from;
  if (!preparation.vocabulary || preparation.hold_out > 0) {
    const CountedPairs spooled(draft.folder() / "training-text", pairs, preparation.hold_out);
    if (preparation.hold_out > 0) validation_text = read_all(spooled.replay(true), training.name());
    to_learn_from = spooled.replay(false);
    pairs = spooled.replay(false);
  }

  ShardedEncoder encoder(draft.folder(), preparation.vocabulary ? *preparation.vocabulary
                                                                : learn_from(to_learn_from, preparation));
  to_learn_from = {};  // on NFS, a file that is still open cannot be removed
  encoder.write_training(std::exchange(pairs, {}), preparation, drops);
  if (encoder.index().training.totals.pairs == 0) {
    throw InputError(
        "{} hold no usable pair: {} have an empty side, and {} a side of more than {} pieces (--max-length)",
        training.name(), drops.empty, drops.too_long, preparation.max_length);
  }
  if (!validation_text.empty()) encoder.write_validation(validation_text);
  draft.publish(encoder.index(), preparation.replace);
  return drops;
}

}  // namespace heddle
