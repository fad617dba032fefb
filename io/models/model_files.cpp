#include "io/models/model_files.hpp"

#include <nlohmann/json.hpp>

#include "parallel/core/messages.hpp"

namespace heddle {

using nlohmann::json;

namespace {

json json_of(const TensorShard& piece) {
  return {piece.name, piece.shape, {piece.rows.begin, piece.rows.end}, {piece.cols.begin, piece.cols.end}};
}

TensorShard piece_from(const json& fields) {
  const auto range = [](const json& ends) { return Range{ends.at(0), ends.at(1)}; };
  TensorShard piece{fields.at(0), fields.at(1), range(fields.at(2)), range(fields.at(3))};
  if (piece.shape.empty() || piece.shape.size() > 2) {
    throw Error("{} is neither a vector nor a matrix", piece.name);
  }
  return piece;
}

/// Pieces that lie inside the tensor and apart from each other tile it if their sizes add up.
void check_tiling(Manifest::Tiling& tiling) {
  auto& [tensor, pieces] = tiling;
  std::ranges::stable_sort(pieces, {}, [](const auto& piece) { return piece.shard.rows.begin; });
  int64_t covered = 0;
  for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
    const TensorShard& shard = piece->shard;
    if (shard.shape != tensor.shape || overlap(shard, tensor) != shard) {
      throw Error("{} in {} does not fit its tensor", piece->dataset, piece->file);
    }
    for (auto later = piece + 1; later != pieces.end() && later->shard.rows.begin < shard.rows.end; ++later) {
      if (intersect(shard.cols, later->shard.cols).empty()) continue;
      throw Error("{} in {} overlaps {} in {}", piece->dataset, piece->file, later->dataset, later->file);
    }
    covered += shard.size();
  }
  if (covered != tensor.size()) {
    throw Error("the pieces of {} cover {} of its {} values", tensor.name, covered, tensor.size());
  }
}

}  // namespace

std::string checked_settings(const std::string& text) {
  // This also bounds how deeply whatever walks the JSON recurses.
  constexpr size_t longest = 1 << 14;
  if (text.size() > longest) throw Error("it is longer than {} bytes", longest);
  if (!json::parse(text).is_object()) throw Error("it is not a JSON object");
  return text;
}

std::string receipt_of(const FileDigest& file, std::span<const TensorShard> pieces) {
  json receipt = file;
  for (const TensorShard& piece : pieces) receipt["pieces"].push_back(json_of(piece));
  return receipt.dump();
}

TensorShard stored_piece(const TensorShard& piece) {
  TensorShard stored = alone(piece);
  stored.name += fmt::format("/{}:{}", piece.rows.begin, piece.rows.end);
  if (piece.shape.size() == 2) stored.name += fmt::format(",{}:{}", piece.cols.begin, piece.cols.end);
  return stored;
}

void require_size(const TensorShard& shard, std::span<const float> values) {
  if (std::ssize(values) == shard.size()) return;
  throw Error("a piece of {} has {} elements, but {} values", shard.name, shard.size(), values.size());
}

Manifest Manifest::parse(const std::string& receipts) {
  Manifest manifest;
  for (const json& receipt : json::parse(receipts)) {
    const FileDigest& stamp = manifest.files.emplace_back(receipt.get<FileDigest>());
    for (const json& fields : receipt.at("pieces")) {
      const TensorShard piece = piece_from(fields);
      Tiling& tiling = manifest.tensors[piece.name];
      tiling.tensor = whole(piece.name, piece.shape);
      tiling.pieces.push_back({piece, stamp.file, stored_piece(piece).name});
    }
  }
  for (auto& [name, tiling] : manifest.tensors) check_tiling(tiling);
  return manifest;
}

}  // namespace heddle
