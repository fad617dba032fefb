#include "io/data/dataset.hpp"

#include <fmt/ranges.h>

#include "io/data/shard_reader.hpp"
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

Vocabulary read_vocabulary(const fs::path& folder, const FileDigest& stamp) {
  stamp.verify(folder);
  return {read_file(folder / stamp.file, stamp.bytes), folder / stamp.file};
}

}  // namespace

Dataset::Dataset(fs::path folder)
    : folder_(std::move(folder)),
      index_(read_index(folder_)),
      vocabulary_(read_vocabulary(folder_, index_.vocabulary)) {
  for (const FileDigest& stamp : index_.files()) stamp.verify_size(folder_);
}

bool Dataset::is_at(const fs::path& folder) { return fs::exists(folder / DatasetIndex::file); }

Corpus Dataset::read(const Split& split) const {
  Corpus corpus;
  for (const DataShard& shard : split.shards) {
    shard.stamp.verify(folder_);
    read_pairs(folder_ / shard.stamp.file, vocabulary_, corpus);
  }
  return corpus;
}

DataSource Dataset::supply(int64_t files_kept_open) const {
  constexpr int64_t small_bytes = 32 << 20;
  if (!streams()) return supply_of(training());
  int64_t bytes = 0;
  for (const FileDigest& stamp : index_.files()) bytes += stamp.bytes;
  if (bytes <= small_bytes) verify();
  return {training_totals(),
          std::bind_front(&ShardReader::read, ShardReader(folder_, index_.training, files_kept_open))};
}

std::vector<std::string> Dataset::validation_names() const {
  std::vector<std::string> names;
  if (index_.validation.totals.pairs > 0) names.emplace_back(main_validation);
  for (const auto& [name, split] : index_.further_validation) names.push_back(name);
  return names;
}

const Split& Dataset::validation_split(const std::string& name) const {
  if (name == main_validation) return index_.validation;
  if (index_.further_validation.contains(name)) return index_.further_validation.at(name);
  throw InputError("{} has no validation set named {}; it has [{}]", folder_.string(), name,
                   fmt::join(validation_names(), ", "));
}

const Totals& Dataset::validation_totals(const std::string& name) const {
  return validation_split(name).totals;
}

Corpus Dataset::validation(const std::string& name) const { return read(validation_split(name)); }

std::vector<TextPair> Dataset::validation_text(const std::string& name) const {
  std::vector<TextPair> text;
  for (const DataShard& shard : validation_split(name).shards) {
    shard.stamp.verify(folder_);
    read_text(folder_ / shard.stamp.file, text);
  }
  return text;
}

void Dataset::verify() const {
  for (const FileDigest& stamp : index_.files()) stamp.verify(folder_);
}

}  // namespace heddle
