/// Writes a checkpoint: each rank a file of the shards that it owns, then one rank the index.
#pragma once

#include <optional>

#include "io/models/model_files.hpp"

namespace heddle {

class ShardWriter {
 public:
  ShardWriter(const fs::path& folder, int rank);

  /// Skips an empty shard, and throws an Error for a value that is not finite.
  void write(const TensorShard& shard, std::span<const float> values);

  /// Puts the file on the disk, and returns its entry in the manifest, for write_index. A rank that wrote
  /// nothing leaves no file, and its entry is empty.
  std::string finish();

 private:
  fs::path path_;
  std::optional<Hdf5Writer> file_;
  std::vector<TensorShard> written_;
};

/// `state` is whatever else resuming needs, as JSON text. Throws unless the shards tile each tensor exactly.
void write_index(const fs::path& folder, const ModelHeader& header, int64_t step, const std::string& state,
                 std::span<const std::string> entries);

}  // namespace heddle
