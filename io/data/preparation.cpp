#include "io/data/preparation.hpp"

#include "io/data/dataset_draft.hpp"
#include "io/data/encoding.hpp"
#include "io/data/permutation.hpp"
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
    const auto flush = [&] {
      index_.training.add_shard_with_directory(folder_, "train", std::exchange(shard, {}));
    };
    encode_pairs(pairs, vocabulary_, [&](Pair pair) {
      const auto [shorter, longer] = std::minmax({std::ssize(pair.source) - 1, std::ssize(pair.target) - 1});
      if (shorter == 0) {
        ++drops.empty;  // not blank, but a vocabulary from elsewhere may normalise it away
      } else if (longer > preparation.max_length) {
        ++drops.too_long;
      } else {
        fingerprint.add(std::as_bytes(pair.source));
        fingerprint.add(std::as_bytes(pair.target));
        shard.add(pair.source, pair.target);
      }
      if (shard.size() == preparation.shard_pairs) flush();
    });
    if (shard.size() > 0) flush();
    index_.fingerprint = fingerprint.hex();
  }

  void write_validation(const std::string& name, std::span<const TextPair> text) {
    const Corpus shard = encode(text, vocabulary_);
    if (name == main_validation) {
      index_.validation.add_shard(folder_, "valid", shard, text);
    } else {
      index_.further_validation[name].add_shard(folder_, "valid-" + name, shard, text);
    }
  }

 private:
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
PairSource without_empty_sides(const TextFiles& text, Drops& drops) {
  return [&text, &drops, pairs = text.open(), any = false](TextPair& pair) mutable {
    for (; pairs(pair); ++drops.empty) {
      if (!is_blank_line(pair.source) && !is_blank_line(pair.target)) return any = true;
    }
    if (!any) throw InputError("{} hold no usable pair: none has text on both sides", text.name());
    return false;
  };
}

/// The pairs whose numbers, from 0, are `wanted`.
PairSource only(PairSource pairs, std::function<bool(int64_t)> wanted) {
  return [pairs = std::move(pairs), wanted = std::move(wanted), seen = int64_t{0}](TextPair& pair) mutable {
    while (pairs(pair)) {
      if (wanted(seen++)) return true;
    }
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
    return only(spool_.replay(), [held_out, count = count_, wanted = held_out_](int64_t i) {
      return ((i + 1) * wanted % count < wanted) == held_out;
    });
  }

  /// So many of the pairs that are not held out, or all of them. Even spacing could fall in step with a text
  /// whose domains take turns, so they are picked at random.
  PairSource sample(int64_t size) const {
    const Permutation order(count_ - held_out_, Random(0).at("sample"));
    return only(replay(false), [order, size](int64_t i) { return order[i] < size; });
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

Drops prepare_dataset(const TextFiles& training, const std::map<std::string, TextFiles>& validation,
                      const Preparation& preparation, const fs::path& out) {
  Drops drops;
  PairSource pairs = without_empty_sides(training, drops);
  const DatasetDraft draft(out);
  // The small texts come first, so that a fault in one is found at once.
  std::map<std::string, std::vector<TextPair>> validation_text;
  for (const auto& [name, files] : validation) validation_text[name] = read_all(files.open(), files.name());

  PairSource to_learn_from;
  if (!preparation.vocabulary || preparation.hold_out > 0) {
    const CountedPairs spooled(draft.folder() / "training-text", pairs, preparation.hold_out);
    if (preparation.hold_out > 0) {
      validation_text[main_validation] = read_all(spooled.replay(true), training.name());
    }
    to_learn_from = spooled.sample(preparation.vocabulary_sample);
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
  for (const auto& [name, text] : validation_text) encoder.write_validation(name, text);
  draft.publish(encoder.index(), preparation.replace);
  return drops;
}

}  // namespace heddle
