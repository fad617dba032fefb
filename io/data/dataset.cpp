#include "io/data/dataset.hpp"

#include <fmt/ranges.h>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

DatasetIndex read_index(const fs::path& folder) {
  if (!Dataset::is_at(folder)) {
    throw InputError("{} {}; `heddle prepare` makes a dataset", folder.string(),
                     fs::exists(folder) ? fmt::format("is not a folder that holds {}", DatasetIndex::file)
                                        : "does not exist");
  }
  return DatasetIndex::read(folder);
}

Vocabulary read_vocabulary(const fs::path& folder, const FileDigest& digest) {
  digest.verify(folder);
  return {read_file(folder / digest.file, digest.bytes), folder / digest.file};
}

}  // namespace

Dataset::Dataset(fs::path folder)
    : folder_(std::move(folder)),
      index_(read_index(folder_)),
      vocabulary_(read_vocabulary(folder_, index_.vocabulary)) {
  for (const FileDigest& digest : index_.files()) digest.verify_size(folder_);
  for (const DataShard& shard : index_.training.shards) {
    if (shard.offset_index) continue;
    throw InputError(
        "{} has no offset index, so it cannot be trained on; prepare the dataset again with --force",
        (folder_ / shard.digest.file).string());
  }
}

bool Dataset::is_at(const fs::path& folder) { return fs::exists(folder / DatasetIndex::file); }

int64_t Dataset::training_bytes() const {
  int64_t bytes = 0;
  for (const DataShard& shard : index_.training.shards) bytes += shard.digest.bytes;
  return bytes;
}

DataSource Dataset::data_source(int64_t files_kept_open, const DataReaders& readers) const {
  constexpr int64_t small_bytes = 32 << 20;
  int64_t bytes = 0;
  for (const FileDigest& digest : index_.files()) bytes += digest.bytes;
  if (bytes <= small_bytes && readers.rank == 0 && !is_verified_) verify();
  return {training_totals(), std::bind_front(&ShardReader::read, ShardReader(folder_, index_.training,
                                                                             files_kept_open, readers))};
}

std::vector<std::string> Dataset::validation_names() const {
  std::vector<std::string> names;
  if (index_.validation.totals.pairs > 0) names.emplace_back(main_validation);
  for (const auto& [name, split] : index_.extra_validation) names.push_back(name);
  return names;
}

const Split& Dataset::validation_split(const std::string& name) const {
  if (name == main_validation) return index_.validation;
  if (index_.extra_validation.contains(name)) return index_.extra_validation.at(name);
  throw InputError("{} has no validation set named {}; it has [{}]", folder_.string(), name,
                   fmt::join(validation_names(), ", "));
}

const Totals& Dataset::validation_totals(const std::string& name) const {
  return validation_split(name).totals;
}

Totals Dataset::all_totals() const {
  Totals totals = training_totals();
  for (const std::string& name : validation_names()) totals.add(validation_totals(name));
  return totals;
}

Corpus Dataset::validation(const std::string& name) const {
  Corpus corpus;
  for (const DataShard& shard : validation_split(name).shards) {
    shard.digest.verify(folder_);
    read_pairs(folder_ / shard.digest.file, vocabulary_, corpus, std::ssize(labels()));
  }
  return corpus;
}

std::vector<TextPair> Dataset::validation_text(const std::string& name) const {
  std::vector<TextPair> text;
  for (const DataShard& shard : validation_split(name).shards) {
    shard.digest.verify(folder_);
    read_text(folder_ / shard.digest.file, text);
  }
  return text;
}

void Dataset::verify() const {
  for (const FileDigest& digest : index_.files()) digest.verify(folder_);
  is_verified_ = true;
}

}  // namespace heddle
