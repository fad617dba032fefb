/// The files of a dataset, each with its writer beside its reader. docs/formats.md describes them.
#pragma once

#include <map>
#include <optional>

#include "io/data/offset_index.hpp"
#include "io/storage/checksum.hpp"
#include "io/text/vocabulary.hpp"

namespace heddle {

struct TextPair {
  std::string source;
  std::string target;

  /// Puts spaces for line ends.
  void join_lines() {
    for (std::string* side : {&source, &target}) std::ranges::replace(*side, '\n', ' ');
  }

  friend bool operator==(const TextPair&, const TextPair&) = default;
};

struct DataShard {
  FileDigest digest;
  int64_t pairs = 0;
  std::optional<OffsetIndex> offset_index;  ///< validation shards have none, and are read whole
};

/// The training pairs, or a set of validation pairs.
struct Split {
  Totals totals;
  std::vector<DataShard> shards;

  /// Writes one more shard, `NAME-00000.h5` and so on. `text` is empty, or the same pairs as typed.
  void add_shard(const fs::path& folder, std::string_view name, const Corpus& pairs,
                 std::span<const TextPair> text = {});
  /// The same with an offset index, for random access.
  void add_indexed_shard(const fs::path& folder, std::string_view name, const Corpus& pairs);
};

/// The name of a dataset's first validation set.
constexpr const char* main_validation = "valid";

struct DatasetIndex {
  static constexpr const char* file = "dataset.h5";
  static constexpr const char* vocabulary_file = "vocabulary.model";

  std::string fingerprint;
  FileDigest vocabulary;
  Split training;
  Split validation;
  std::map<std::string, Split> extra_validation;
  bool is_text = false;                  ///< in one language
  std::string prefix;                    ///< that each source begins with
  bool keeps_layout = false;             ///< as its vocabulary does; only `write` needs to know
  bool has_imported_vocabulary = false;  ///< likewise
  std::vector<std::string> labels = {};
  bool has_second_texts = false;

  static DatasetIndex read(const fs::path& folder);
  void write(const fs::path& folder) const;

  /// Every other file of the dataset.
  std::vector<FileDigest> files() const;
};

/// Adds a shard's pairs to `corpus`. Those of a dataset with so many `classes` have one as their source.
void read_pairs(const fs::path& shard, const Vocabulary& vocabulary, Corpus& corpus, int64_t classes = 0);
void read_text(const fs::path& shard, std::vector<TextPair>& text);

}  // namespace heddle
