#include "io/models/stored_model.hpp"

#include <cmath>

#include "io/models/read_ahead.hpp"

namespace heddle {

namespace {

/// A rectangle of a dataset in a rank's file, and where its rows go.
struct Piece {
  TensorShard stored;
  std::span<float> destination;
  int64_t stride;
};

Piece piece_of(const TensorShard& source, const TensorShard& wanted, std::span<float> values) {
  const TensorShard both = overlap(wanted, source);
  TensorShard stored = stored_shard(source);
  stored.rows = both.rows.shifted(-source.rows.begin);
  stored.cols = both.cols.shifted(-source.cols.begin);
  const int64_t stride = wanted.cols.size();
  const int64_t first = (both.rows.begin - wanted.rows.begin) * stride + both.cols.begin - wanted.cols.begin;
  return {stored, values.subspan(first), stride};
}

}  // namespace

StoredModel::StoredModel(const fs::path& path) : path_(follow_folder_link(path)) {
  if (fs::is_directory(path_)) {
    const Hdf5Reader index(path_ / checkpoint_index_file, checkpoint_index_format);
    header_ = read_header(index);
    steps_.push_back(index.number("step"));
    state_ = index.text("state");
    manifest_ = index.parse("shards", Manifest::parse);
    return;
  }
  model_file_ = std::make_shared<Hdf5Reader>(path_, model_format);
  header_ = read_header(*model_file_);
  steps_ = model_file_->numbers("steps");
  if (model_file_->has("trained_to")) trained_to_ = model_file_->number("trained_to");
  for (const std::string& name : model_file_->names()) {
    if (name != ModelHeader::vocabulary_dataset) manifest_.tensors[name].tensor = model_file_->tensor(name);
  }
}

StoredModel::StoredModel(fs::path folder, ModelHeader header, Converted tensors)
    : path_(std::move(folder)), header_(std::move(header)), steps_{0}, converted_(std::move(tensors)) {
  for (const TensorShard& weight : converted_.weights) manifest_.tensors[weight.name].tensor = weight;
}

StoredModel StoredModel::verified(const fs::path& path) {
  StoredModel model(path);
  model.verify();
  return model;
}

int64_t StoredModel::step() const { return steps_.empty() ? 0 : std::ranges::max(steps_); }

std::string StoredModel::checksum() const {
  if (!converted_.read)
    return FileDigest::of(is_checkpoint() ? path_ / checkpoint_index_file : path_).checksum;
  std::string all = header_.settings + header_.vocabulary;
  for (const fs::path& file : converted_.files) all += FileDigest::of(file).checksum;
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(all)));
  return checksum.hex();
}

std::vector<TensorShard> StoredModel::weights() const {
  std::vector<TensorShard> weights;
  for (const auto& [name, tiling] : manifest_.tensors) {
    if (!is_optimizer_state(name)) weights.push_back(tiling.tensor);
  }
  return weights;
}

const Manifest::Tiling& StoredModel::tiling_of(const TensorShard& shard) const {
  const auto found = manifest_.tensors.find(shard.name);
  if (found == manifest_.tensors.end()) throw InputError("{} has no tensor {}", path_.string(), shard.name);
  const TensorShard& tensor = found->second.tensor;
  require_same_shape(path_, tensor, shard);
  if (overlap(shard, tensor).size() != shard.size()) throw Error("a shard of {} reaches past it", shard.name);
  return found->second;
}

void StoredModel::read_all(std::span<const TensorShard> shards, std::span<float> values) const {
  std::map<std::string, std::vector<Piece>> by_file;
  for (const TensorShard& shard : shards) {
    const Manifest::Tiling& tiling = tiling_of(shard);
    const std::span<float> own = &shard == &shards.back() ? values : values.first(shard.size());
    require_size(shard, own);
    values = values.subspan(own.size());
    if (converted_.read) converted_.read(shard, own);
    if (model_file_) model_file_->read(shard, own, shard.cols.size());
    int64_t covered = 0;
    for (const Hdf5Writer::Source* source : tiling.sources_of(shard))
      covered += by_file[source->file].emplace_back(piece_of(source->shard, shard, own)).stored.size();
    if (is_checkpoint() && covered != shard.size())
      throw Error("internal error: {} was not located", shard.name);
  }
  for (const auto& [name, pieces] : by_file) {
    const Hdf5Reader file(path_ / name, checkpoint_shard_format, std::ssize(pieces));
    for (const auto& [stored, destination, stride] : pieces) file.read(stored, destination, stride);
  }
}

ShardSource StoredModel::in_order(std::vector<TensorShard> shards) const {
  if (!is_checkpoint()) return std::bind_front(&StoredModel::read, this);
  return read_ahead(std::move(shards), shard_files(), std::bind_front(&StoredModel::read_all, this));
}

void StoredModel::verify(int part, int parts) const {
  for (size_t i = part; i < manifest_.files.size(); i += parts) manifest_.files[i].verify(path_);
  std::vector<float> values;
  for (size_t i = part; i < converted_.weights.size(); i += parts) {
    for (const TensorShard& block : row_blocks(converted_.weights[i])) {
      values.resize(block.size());
      read(block, values);
    }
  }
  if (!model_file_ || part != 0) return;
  // A model.h5 has its checksums in its chunks, which HDF5 checks as it reads them. An edit renews them.
  for (const TensorShard& tensor : weights()) {
    for (const TensorShard& block : row_blocks(tensor)) {
      values.resize(block.size());
      read(block, values);
      if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) continue;
      throw InputError("{}: {} holds a value that is not finite", path_.string(), tensor.name);
    }
  }
}

}  // namespace heddle
