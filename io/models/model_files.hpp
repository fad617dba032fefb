/// What the writers and the reader of models and checkpoints agree on. docs/formats.md describes the files.
#pragma once

#include <map>

#include "io/storage/checksum.hpp"
#include "io/storage/hdf5.hpp"

namespace heddle {

constexpr Format model_format{"model", 2, Format::Checksums::per_chunk};
constexpr Format checkpoint_index_format{"checkpoint index", 2, Format::Checksums::whole_file};
constexpr Format checkpoint_shard_format{"checkpoint shard", 1, Format::Checksums::external};

constexpr const char* checkpoint_index_file = "index.h5";

/// Whether a checkpoint's tensor belongs to the optimizer, and so is no weight. Adam has a group of its own.
inline bool is_optimizer_state(std::string_view name) {
  return name.starts_with("optimizer/") || name.starts_with("adam/");
}

/// Gives the text back if it is a JSON object of a modest size, and else throws.
std::string checked_settings(const std::string& text);

/// A rank's account of its file, as JSON text. An index holds the list of them.
std::string receipt_of(const FileDigest& file, std::span<const TensorShard> pieces);

/// A piece as its file holds it: a tensor of its own, named as `embedding/0:500,0:128`.
TensorShard stored_piece(const TensorShard& piece);

/// Throws unless there is a value for each element of the shard.
void require_size(const TensorShard& shard, std::span<const float> values);

/// The part of `a` that `b` covers too.
inline TensorShard overlap(const TensorShard& a, const TensorShard& b) {
  return {a.name, a.shape, intersect(a.rows, b.rows), intersect(a.cols, b.cols)};
}

/// Which file holds which piece of which tensor.
struct Manifest {
  struct Tiling {
    TensorShard tensor;
    std::vector<Hdf5Writer::Source> pieces;
  };

  std::vector<FileDigest> files;
  std::map<std::string, Tiling> tensors;

  /// From a JSON list of receipts. Throws unless the pieces tile each tensor exactly.
  static Manifest parse(const std::string& receipts);
};

}  // namespace heddle
