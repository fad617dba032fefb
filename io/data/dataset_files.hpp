/// The files of a dataset, each with its writer beside its reader. docs/formats.md describes them.
#pragma once

#include "io/data/corpus.hpp"
#include "io/storage/checksum.hpp"
#include "io/text/vocabulary.hpp"

namespace heddle {

struct TextPair {
  std::string source;
  std::string target;

  friend bool operator==(const TextPair&, const TextPair&) = default;
};

/// Every count and length includes EOS.
struct Totals {
  int64_t pairs = 0;
  int64_t source_tokens = 0;
  int64_t target_tokens = 0;
  int64_t longest_source = 0;
  int64_t longest_target = 0;
};

struct DataShard {
  Stamp stamp;
  int64_t pairs = 0;
};

/// The training pairs, or the validation pairs.
struct Split {
  Totals totals;
  std::vector<DataShard> shards;

  /// Writes one more shard, `NAME-00000.h5` and so on. `text` is empty, or the same pairs as typed.
  void add_shard(const fs::path& folder, std::string_view name, const Corpus& pairs,
                 std::span<const TextPair> text = {});
};

struct DatasetIndex {
  static constexpr const char* file = "dataset.h5";
  static constexpr const char* vocabulary_file = "vocabulary.model";

  std::string fingerprint;
  Stamp vocabulary;
  Split training;
  Split validation;

  static DatasetIndex read(const fs::path& folder);
  void write(const fs::path& folder) const;

  /// Every other file of the dataset.
  std::vector<Stamp> files() const;
};

/// Adds a shard's pairs to `corpus`.
void read_pairs(const fs::path& shard, const Vocabulary& vocabulary, Corpus& corpus);
void read_text(const fs::path& shard, std::vector<TextPair>& text);

}  // namespace heddle
