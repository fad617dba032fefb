/// The formats of models and checkpoints, their header and the manifest of shards. See docs/formats.md.
#pragma once

#include <map>

#include "io/storage/checksum.hpp"
#include "io/storage/hdf5.hpp"

namespace heddle {

constexpr Format model_format{"model", 2, Format::Checksums::per_chunk};
constexpr Format checkpoint_index_format{"checkpoint index", 2, Format::Checksums::whole_file};
constexpr Format checkpoint_shard_format{"checkpoint shard", 1, Format::Checksums::external};

constexpr const char* checkpoint_index_file = "index.h5";

/// Before the name of any optimizer's state but Adam's. To a reader of version 1, that would be weights.
constexpr const char* optimizer_prefix = "optimizer/";

/// Whether a checkpoint's tensor belongs to the optimizer, and so is no weight.
inline bool is_optimizer_state(std::string_view name) {
  return name.starts_with(optimizer_prefix) || name.starts_with("adam/");
}

/// Before the name of an imported tensor that the model does not use, and that only an export needs.
constexpr const char* spare_prefix = "spare/";
inline bool is_spare(std::string_view name) { return name.starts_with(spare_prefix); }

/// Whether the path is a folder as transformers saves it, and no checkpoint.
inline bool is_hugging_face_folder(const fs::path& path) {
  return fs::is_directory(path) && fs::exists(path / "config.json") &&
         !fs::exists(path / checkpoint_index_file);
}

/// Gives the text back if it is a JSON object of a modest size, and else throws.
std::string checked_settings(const std::string& text);

/// What a model.h5 and a checkpoint both hold beside their tensors.
struct ModelHeader {
  static constexpr const char* vocabulary_dataset = "vocabulary";

  std::string settings;         ///< the model's settings, as JSON text
  std::string vocabulary;       ///< the SentencePiece file
  std::string trained_on = {};  ///< the record of its training data, as JSON text, if it has one
  /// The oldest version that describes the model, so that older programs read what they can: 2 if the
  /// vocabulary keeps the layout of text.
  int64_t format_version = 1;
  std::string imported_from = {};  ///< what an export needs of the folder that it began as, as JSON text

  Format of(Format newest) const { return {newest.kind, format_version, newest.checksums}; }
};

inline void write_header(Hdf5Writer& file, const ModelHeader& header) {
  file.set("settings", header.settings);
  if (!header.trained_on.empty()) file.set("trained_on", header.trained_on);
  if (!header.imported_from.empty()) file.set("imported_from", header.imported_from);
  file.write<char>(ModelHeader::vocabulary_dataset, header.vocabulary);
}

inline ModelHeader read_header(const Hdf5Reader& file) {
  return {file.parse("settings", checked_settings), file.read<std::string>(ModelHeader::vocabulary_dataset),
          file.has("trained_on") ? file.text("trained_on") : "",
          file.number(file.has("model_version") ? "model_version" : "format_version"),
          file.has("imported_from") ? file.text("imported_from") : ""};
}

void to_json(nlohmann::json& fields, const TensorShard& shard);
void from_json(const nlohmann::json& fields, TensorShard& shard);

/// A rank's file, its checksum and its shards, as JSON text. An index holds the list of them.
std::string manifest_entry(const FileDigest& file, std::span<const TensorShard> shards);

/// A shard as its file holds it: a tensor of its own, named as `embedding/0:500,0:128`.
TensorShard stored_shard(const TensorShard& shard);

/// Throws unless there is a value for each element of the shard.
void require_size(const TensorShard& shard, std::span<const float> values);

/// The part of `a` that `b` covers too.
inline TensorShard overlap(const TensorShard& a, const TensorShard& b) {
  return {a.name, a.shape, intersect(a.rows, b.rows), intersect(a.cols, b.cols)};
}

/// Which file holds which shard of which tensor.
struct Manifest {
  struct Tiling {
    TensorShard tensor;
    std::vector<Hdf5Writer::Source> sources;  ///< in the order of their first rows
    int64_t tallest = 0;                      ///< the most rows that one has

    /// Those that overlap with the shard.
    std::vector<const Hdf5Writer::Source*> sources_of(const TensorShard& shard) const;
  };

  std::vector<FileDigest> files;
  std::map<std::string, Tiling> tensors;

  void add(const TensorShard& shard, const std::string& file);

  /// From a JSON list of entries. Throws unless the shards tile each tensor exactly.
  static Manifest parse(const std::string& entries);
};

}  // namespace heddle
