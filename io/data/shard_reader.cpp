#include "io/data/shard_reader.hpp"

#include "io/data/corpus_in_parallel.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

ShardReader::ShardReader(fs::path folder, Split split, int64_t kept_open)
    : folder_(std::move(folder)), split_(std::move(split)), kept_(kept_open) {}

Corpus ShardReader::read(std::span<const int64_t> numbers) {
  for (size_t shard = 0; shard < std::min(kept_.size(), split_.shards.size()); ++shard)
    kept_[shard] = open(shard);
  return corpus_in_parallel(std::ssize(numbers), [&](Range part) {
    return read_serially(numbers.subspan(part.begin, part.size()));
  });
}

Corpus ShardReader::read_serially(std::span<const int64_t> numbers) const {
  const int64_t longest = std::max(split_.totals.longest_source, split_.totals.longest_target);
  Corpus corpus;
  Range held;
  for (size_t i = 0; !numbers.empty(); ++i) {
    const DataShard& shard = split_.shards.at(i);
    held = {held.end, held.end + shard.pairs};
    if (!held.contains(numbers.front())) continue;
    const auto file = open(i);
    for (; !numbers.empty() && held.contains(numbers.front()); numbers = numbers.subspan(1)) {
      const int64_t pair = numbers.front() - held.begin;
      if (shard.offset_index->read(*file, pair, longest, corpus)) continue;
      throw InputError(
          "{} is corrupt: the checksum of its pair {} does not match; the same heddle prepare restores it",
          (folder_ / shard.digest.file).string(), pair);
    }
  }
  return corpus;
}

std::shared_ptr<const File> ShardReader::open(size_t shard) const {
  if (shard < kept_.size() && kept_[shard]) return kept_[shard];
  return std::make_shared<const File>(folder_ / split_.shards[shard].digest.file, File::Mode::read);
}

}  // namespace heddle
