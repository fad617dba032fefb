/// Random access to a dataset's training pairs, which the ranks of a job share.
#pragma once

#include "io/data/dataset_files.hpp"

namespace heddle {

/// Each rank has a range of a dataset's pairs. It reads those that a batch needs, and all exchange them. So
/// the job reads every pair once, and a rank opens only the few files of its range.
struct DataReaders {
  int rank = 0;
  int ranks = 1;
  bool holds_in_memory = false;  ///< whether it reads its whole range at first, in a few large reads
  /// Gives every rank's bytes, in their order.
  std::function<std::vector<std::string>(const std::string&)> all_gather = {};
};

/// It makes no HDF5 call, so any one thread may use it.
class ShardReader {
 public:
  /// Up to `most_open` files stay open, since opening one is a round trip on Lustre and NFS.
  ShardReader(const fs::path& folder, const Split& split, int64_t most_open, DataReaders readers);

  /// Reads on all of the caller's OpenMP threads. The numbers must ascend. All ranks call it together, and an
  /// error on one is thrown on all.
  Corpus read(std::span<const int64_t> numbers);

 private:
  /// One that has pairs of this rank's range.
  struct Shard {
    fs::path path;
    DataShard description;
    int64_t first_number;  ///< of all its pairs
    Range own;             ///< the numbers of this rank's
    std::shared_ptr<const CachedFile> file = {};
  };

  Corpus read_own(std::span<const int64_t> numbers);
  Corpus read_serially(std::span<const int64_t> numbers) const;
  std::shared_ptr<const CachedFile> open(const Shard& shard) const;

  DataReaders readers_;
  Range own_;
  int64_t longest_;
  int64_t most_open_;
  std::vector<Shard> shards_;
};

}  // namespace heddle
