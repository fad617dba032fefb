/// A shard's offset index, by which any one pair is read and checked with three small reads and without HDF5.
/// Its name in the files is `directory`.
#pragma once

#include "io/data/corpus.hpp"
#include "io/storage/cached_file.hpp"

namespace heddle {

/// Row i holds pair i's offsets into the source and the target tokens, and its checksum. A last row holds
/// the ends. The dataset's index holds this struct, which says where those rows are.
struct OffsetIndex {
  static constexpr int64_t columns = 3;

  int64_t rows = 0;     ///< the byte of the file at which the rows start
  int64_t sources = 0;  ///< the same for the source tokens
  int64_t targets = 0;
  uint64_t key = 0;  ///< seeds the checksums, so that no other shard's pair passes for one of this

  static uint64_t key_of(const Corpus& pairs);
  static std::vector<int64_t> rows_of(const Corpus& pairs, uint64_t key);

  /// Adds the shard's pair `i` to `corpus`, unless it is damaged. No sound side is longer than `longest`.
  [[nodiscard]] bool read(const CachedFile& shard, int64_t i, int64_t longest, Corpus& corpus) const;

  /// Has the shard, which has so many `bytes`, hold all that a range of its pairs is read from.
  void load(CachedFile& shard, Range pairs, int64_t bytes) const;
};

}  // namespace heddle
