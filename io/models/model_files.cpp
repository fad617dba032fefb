#include "io/models/model_files.hpp"

#include <nlohmann/json.hpp>

namespace heddle {

using nlohmann::json;

namespace {

int64_t first_row_of(const Hdf5Writer::Source& source) { return source.shard.rows.begin; }

/// Shards that lie inside the tensor and apart from each other tile it if their sizes add up.
void check_tiling(const Manifest::Tiling& tiling) {
  const auto& [tensor, sources, tallest] = tiling;
  int64_t covered = 0;
  for (auto source = sources.begin(); source != sources.end(); ++source) {
    const TensorShard& shard = source->shard;
    if (shard.shape != tensor.shape || overlap(shard, tensor) != shard) {
      throw Error("{} in {} does not fit its tensor", source->dataset, source->file);
    }
    for (auto later = source + 1; later != sources.end() && later->shard.rows.begin < shard.rows.end;
         ++later) {
      if (intersect(shard.cols, later->shard.cols).empty()) continue;
      throw Error("{} in {} overlaps {} in {}", source->dataset, source->file, later->dataset, later->file);
    }
    covered += shard.size();
  }
  if (covered != tensor.size()) {
    throw Error("the shards of {} cover {} of its {} values", tensor.name, covered, tensor.size());
  }
}

}  // namespace

void to_json(json& fields, const TensorShard& shard) {
  fields = {shard.name, shard.shape, {shard.rows.begin, shard.rows.end}, {shard.cols.begin, shard.cols.end}};
}

void from_json(const json& fields, TensorShard& shard) {
  const auto range = [](const json& ends) { return Range{ends.at(0), ends.at(1)}; };
  shard = {fields.at(0), fields.at(1), range(fields.at(2)), range(fields.at(3))};
  if (shard.shape.empty() || shard.shape.size() > 2) {
    throw Error("{} is neither a vector nor a matrix", shard.name);
  }
}

std::string checked_settings(const std::string& text) {
  // This also bounds how deeply whatever walks the JSON recurses.
  constexpr size_t longest = 1 << 14;
  if (text.size() > longest) throw Error("it is longer than {} bytes", longest);
  if (!json::parse(text).is_object()) throw Error("it is not a JSON object");
  return text;
}

std::string manifest_entry(const FileDigest& file, std::span<const TensorShard> shards) {
  json entry = file;
  for (const TensorShard& shard : shards) entry["pieces"].push_back(shard);
  return entry.dump();
}

TensorShard stored_shard(const TensorShard& shard) {
  TensorShard stored = alone(shard);
  stored.name += fmt::format("/{}:{}", shard.rows.begin, shard.rows.end);
  if (shard.shape.size() == 2) stored.name += fmt::format(",{}:{}", shard.cols.begin, shard.cols.end);
  return stored;
}

void require_size(const TensorShard& shard, std::span<const float> values) {
  if (std::ssize(values) == shard.size()) return;
  throw Error("a shard of {} has {} elements, but {} values", shard.name, shard.size(), values.size());
}

std::vector<const Hdf5Writer::Source*> Manifest::Tiling::sources_of(const TensorShard& shard) const {
  std::vector<const Hdf5Writer::Source*> found;
  auto source = std::ranges::upper_bound(sources, shard.rows.begin - tallest, {}, first_row_of);
  for (; source != sources.end() && first_row_of(*source) < shard.rows.end; ++source) {
    if (!intersect(source->shard.rows, shard.rows).empty() &&
        !intersect(source->shard.cols, shard.cols).empty())
      found.push_back(&*source);
  }
  return found;
}

void Manifest::add(const TensorShard& shard, const std::string& file) {
  auto& [tensor, sources, tallest] = tensors[shard.name];
  tensor = whole(shard.name, shard.shape);
  tallest = std::max(tallest, shard.rows.size());
  sources.insert(std::ranges::upper_bound(sources, shard.rows.begin, {}, first_row_of),
                 {shard, file, stored_shard(shard).name});
}

Manifest Manifest::parse(const std::string& entries) {
  Manifest manifest;
  for (const json& entry : json::parse(entries)) {
    const FileDigest& digest = manifest.files.emplace_back(entry.get<FileDigest>());
    for (const json& fields : entry.at("pieces")) manifest.add(fields.get<TensorShard>(), digest.file);
  }
  for (const auto& [name, tiling] : manifest.tensors) check_tiling(tiling);
  return manifest;
}

}  // namespace heddle
