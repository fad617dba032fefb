/// Random access to the pairs of a split's shards. It makes no HDF5 call, so any one thread may use it.
#pragma once

#include <memory>

#include "io/data/dataset_files.hpp"

namespace heddle {

class ShardReader {
 public:
  /// The shards must have offset indexes. The first `kept_open` stay open between calls, since opening a file
  /// is a round trip on Lustre and NFS.
  ShardReader(fs::path folder, Split split, int64_t kept_open);

  /// Reads on all of the caller's OpenMP threads. The numbers must ascend. A damaged pair is an InputError
  /// that names its file.
  Corpus read(std::span<const int64_t> numbers);

 private:
  Corpus read_serially(std::span<const int64_t> numbers) const;
  std::shared_ptr<const File> open(size_t shard) const;

  fs::path folder_;
  Split split_;
  std::vector<std::shared_ptr<const File>> kept_;
};

}  // namespace heddle
