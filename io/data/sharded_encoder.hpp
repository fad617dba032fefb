/// Encodes text and writes it out as shards, keeping the index of what it has written.
#pragma once

#include "io/data/overlap.hpp"
#include "io/data/preparation.hpp"

namespace heddle {

class ShardedEncoder {
 public:
  /// Writes the vocabulary's file. `preparation` must outlive it.
  ShardedEncoder(fs::path folder, Vocabulary vocabulary, const Preparation& preparation, bool one_language,
                 const std::vector<std::string>& labels);

  const DatasetIndex& index() const { return index_; }

  /// Refuses a text of which the vocabulary cannot spell enough.
  void write_training(const PairSource& pairs, DropList& drops, Overlap& overlap);
  void write_validation(const std::string& name, std::span<const InputPair> pairs);

 private:
  bool lacks_prefix(const TextPair& text) const;
  /// Without special tokens. A pair that is dropped has no ids.
  Corpus encode(std::span<const InputPair> pairs) const;
  void encode_in_blocks(const PairSource& text, const std::function<void(InputPair&, Pair)>& take) const;
  /// How many tokens a pair has beyond the model's positions, with these sides. None if it is not positive.
  int64_t excess(int64_t source_tokens, int64_t target_tokens) const;
  std::vector<int32_t> behind_prefix(const TextPair& text, std::span<const int32_t> source) const;

  /// Gives what is stored for a pair as it was read: itself behind the prefix, the parts of a document, or a
  /// class and its texts. Says whether any of it was cut off.
  bool store(const InputPair& pair, Pair read, const std::function<void(Pair)>& take);

  fs::path folder_;
  Vocabulary vocabulary_;
  const Preparation& preparation_;
  std::vector<int32_t> prefix_;
  std::map<uint64_t, int32_t> classes_;  ///< by their labels' hashes
  DatasetIndex index_;
};

}  // namespace heddle
