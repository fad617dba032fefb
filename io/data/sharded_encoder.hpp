/// Encodes text and writes it out as shards, keeping the index of what it has written.
#pragma once

#include "io/data/overlap.hpp"
#include "io/data/preparation.hpp"

namespace heddle {

class ShardedEncoder {
 public:
  /// Writes the vocabulary's file. `preparation` must outlive it.
  ShardedEncoder(fs::path folder, Vocabulary vocabulary, const Preparation& preparation, bool one_language);

  const DatasetIndex& index() const { return index_; }

  /// Refuses a text of which the vocabulary cannot spell enough.
  void write_training(const PairSource& pairs, DropList& drops, Overlap& overlap);
  void write_validation(const std::string& name, std::vector<TextPair> text);

 private:
  bool lacks_prefix(const TextPair& text) const;
  /// Gives what is stored for a pair as it was read: itself behind the prefix, or the parts of a document.
  void store(const TextPair& text, Pair read, const std::function<void(Pair)>& take) const;

  fs::path folder_;
  Vocabulary vocabulary_;
  const Preparation& preparation_;
  std::vector<int32_t> prefix_;
  DatasetIndex index_;
};

}  // namespace heddle
