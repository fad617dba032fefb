/// Reads a model.h5, a checkpoint or converted tensors, on any layout. Whatever is wrong is an InputError
/// that names the file.
#pragma once

#include <memory>

#include "io/models/model_files.hpp"

namespace heddle {

class StoredModel {
 public:
  /// `path` is a model.h5 or a checkpoint's folder. A checkpoint's index is checked at once, and its shards
  /// only by verify().
  explicit StoredModel(const fs::path& path);

  /// Tensors that are converted from another program's files as they are read. Reading checks them.
  struct Converted {
    std::vector<TensorShard> weights;
    ShardSource read;
    std::vector<fs::path> files;
  };

  /// It is at step 0.
  StoredModel(fs::path folder, ModelHeader header, Converted tensors);

  /// Opens it, and checks all of it.
  static StoredModel verified(const fs::path& path);

  const fs::path& path() const { return path_; }
  bool is_checkpoint() const { return model_file_ == nullptr && !converted_.read; }
  const ModelHeader& header() const { return header_; }

  /// A checkpoint's step, or the steps that a model.h5 is the mean of.
  const std::vector<int64_t>& steps() const { return steps_; }
  /// The latest of them.
  int64_t step() const;
  /// Where its run stood, which is later if that has stopped early.
  int64_t trained_to() const { return std::max(step(), trained_to_); }
  /// What write_index was given. Empty for a model.h5.
  const std::string& state() const { return state_; }

  /// Of the file or, for a checkpoint, of its index, which covers the rest. It reads all of any other model.
  std::string checksum() const;

  /// The whole tensors in the order of their names, with the spare ones and without the optimizer's.
  std::vector<TensorShard> weights() const;
  /// Any rectangle of a tensor, which must exist with this shape.
  void read(const TensorShard& shard, std::span<float> values) const { read_all({&shard, 1}, values); }
  /// The same for many, whose values come end to end. It opens each file once.
  void read_all(std::span<const TensorShard> shards, std::span<float> values) const;
  /// A source that must be asked for just these shards, in this order, and opens each file a bounded number
  /// of times.
  ShardSource in_order(std::vector<TensorShard> shards) const;
  /// That hold a checkpoint's shards. Other models have none.
  int64_t shard_files() const { return std::ssize(manifest_.files); }

  /// All of a checkpoint's index but where the shards lie. A checkpoint made from that can read none.
  std::string outline() const;
  static StoredModel from_outline(const fs::path& path, const std::string& outline);

  /// As Communicator::ask_root.
  using AskRoot =
      std::function<std::string(const std::string&, const std::function<std::string(const std::string&)>&)>;
  /// The same checkpoint, able to read these shards. All ranks call it together, and the root's has the whole
  /// index.
  StoredModel located(std::span<const TensorShard> shards, const AskRoot& ask_root) const;

  /// Checks every `parts`-th file, so that ranks can share the work.
  void verify(int part = 0, int parts = 1) const;

 private:
  const Manifest::Tiling& tiling_of(const TensorShard& shard) const;

  fs::path path_;
  ModelHeader header_;
  std::vector<int64_t> steps_;
  int64_t trained_to_ = 0;
  std::string state_;
  Manifest manifest_;
  /// Stays open, so that it may be replaced meanwhile. A checkpoint's many files are opened for each read.
  std::shared_ptr<const Hdf5Reader> model_file_;
  Converted converted_;
};

}  // namespace heddle
