#include "io/data/dataset.hpp"

#include <fmt/ranges.h>

#include "io/data/threaded_corpus.hpp"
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

/// Random access to the pairs of a split's shards. It makes no HDF5 call, so any one thread may use it.
class ShardReader {
 public:
  /// The first `kept_open` shards stay open, since opening a file is a round trip on Lustre and NFS.
  ShardReader(fs::path folder, Split split, int64_t kept_open)
      : folder_(std::move(folder)), split_(std::move(split)), kept_(kept_open) {}

  /// Reads on all of the caller's OpenMP threads. The numbers must ascend.
  Corpus read(std::span<const int64_t> numbers) {
    for (size_t shard = 0; shard < std::min(kept_.size(), split_.shards.size()); ++shard)
      kept_[shard] = open(shard);
    return corpus_in_parallel(std::ssize(numbers), [&](Range part) {
      return read_serially(numbers.subspan(part.begin, part.size()));
    });
  }

 private:
  Corpus read_serially(std::span<const int64_t> numbers) const {
    Corpus corpus;
    Range held;
    for (size_t i = 0; !numbers.empty(); ++i) {
      const DataShard& shard = split_.shards.at(i);
      held = {held.end, held.end + shard.pairs};
      if (!held.contains(numbers.front())) continue;
      const auto file = open(i);
      for (; !numbers.empty() && held.contains(numbers.front()); numbers = numbers.subspan(1)) {
        const int64_t pair = numbers.front() - held.begin;
        if (shard.offset_index->read(*file, pair, split_.totals.longest(), corpus)) continue;
        throw InputError(
            "{} is corrupt: the checksum of its pair {} does not match; the same heddle prepare restores it",
            (folder_ / shard.digest.file).string(), pair);
      }
    }
    return corpus;
  }

  std::shared_ptr<const File> open(size_t shard) const {
    if (shard < kept_.size() && kept_[shard]) return kept_[shard];
    return std::make_shared<const File>(folder_ / split_.shards[shard].digest.file, File::Mode::read);
  }

  fs::path folder_;
  Split split_;
  std::vector<std::shared_ptr<const File>> kept_;
};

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

DataSource Dataset::data_source(int64_t files_kept_open) const {
  constexpr int64_t small_bytes = 32 << 20;
  int64_t bytes = 0;
  for (const FileDigest& digest : index_.files()) bytes += digest.bytes;
  if (bytes <= small_bytes) verify();
  return {training_totals(),
          std::bind_front(&ShardReader::read, ShardReader(folder_, index_.training, files_kept_open))};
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
}

}  // namespace heddle
