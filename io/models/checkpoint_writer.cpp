#include "io/models/checkpoint_writer.hpp"

#include <fmt/ranges.h>

#include <cmath>

namespace heddle {

ShardWriter::ShardWriter(const fs::path& folder, int rank)
    : path_(folder / fmt::format("rank-{:05}.h5", rank)) {}

void ShardWriter::write(const TensorShard& shard, std::span<const float> values) {
  require_size(shard, values);
  if (values.empty()) return;
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw Error("{} holds a value that is not finite, and is not saved", shard.name);
  }
  if (!file_) file_.emplace(path_, checkpoint_shard_format);
  file_->write(stored_shard(shard), values);
  written_.push_back(shard);
}

std::string ShardWriter::finish() {
  if (!file_) return "";
  file_->close();
  return manifest_entry(FileDigest::of(path_), written_);
}

void write_index(const fs::path& folder, const ModelHeader& header, int64_t step, const std::string& state,
                 std::span<const std::string> entries) {
  std::vector<std::string_view> given(entries.begin(), entries.end());
  std::erase(given, "");
  const std::string shards = fmt::format("[{}]", fmt::join(given, ","));
  const Manifest manifest = Manifest::parse(shards);

  const bool has_later_optimizer = std::ranges::any_of(
      manifest.tensors, [](const auto& one) { return one.first.starts_with(optimizer_prefix); });
  Format format = header.of(checkpoint_index_format);
  if (has_later_optimizer) format.version = std::max<int64_t>(format.version, 2);
  Hdf5Writer index(folder / checkpoint_index_file, format);
  write_header(index, header);
  if (format.version != header.format_version) index.set("model_version", header.format_version);
  index.set("step", step);
  index.set("state", state);
  index.set("shards", shards);
  for (const auto& [name, tiling] : manifest.tensors) index.write_virtual(tiling.tensor, tiling.sources);
  index.close();
}

}  // namespace heddle
