#include "io/data/dataset.hpp"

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

Vocabulary read_vocabulary(const fs::path& folder, const Stamp& stamp) {
  stamp.verify(folder);
  return {read_file(folder / stamp.file, stamp.bytes), folder / stamp.file};
}

}  // namespace

Dataset::Dataset(fs::path folder)
    : folder_(std::move(folder)),
      index_(read_index(folder_)),
      vocabulary_(read_vocabulary(folder_, index_.vocabulary)) {
  for (const Stamp& stamp : index_.files()) stamp.verify_size(folder_);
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

std::vector<TextPair> Dataset::validation_text() const {
  std::vector<TextPair> text;
  for (const DataShard& shard : index_.validation.shards) {
    shard.stamp.verify(folder_);
    read_text(folder_ / shard.stamp.file, text);
  }
  return text;
}

void Dataset::verify() const {
  for (const Stamp& stamp : index_.files()) stamp.verify(folder_);
}

}  // namespace heddle
