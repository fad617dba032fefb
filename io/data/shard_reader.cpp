#include "io/data/shard_reader.hpp"

#include <cstring>

#include "io/data/threaded_corpus.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// A rank's message starts with one of these. Then come its pairs, or the error's text.
enum class Outcome : char { pairs, bad_input, failure };

/// Each side is its length, and then its tokens.
std::string message_of(const Corpus& pairs) {
  std::string message(1, static_cast<char>(Outcome::pairs));
  const auto add = [&](std::span<const int32_t> words) {
    message.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  };
  for (int64_t i = 0; i < pairs.size(); ++i) {
    for (const std::span<const int32_t> side : {pairs[i].source, pairs[i].target}) {
      add(std::array{static_cast<int32_t>(side.size())});
      add(side);
    }
  }
  return message;
}

void add_pairs(const std::string& message, int rank, Corpus& corpus) {
  const auto outcome = static_cast<Outcome>(message.front());
  if (outcome == Outcome::bad_input) throw InputError("rank {}: {}", rank, message.substr(1));
  if (outcome == Outcome::failure) throw Error("rank {}: {}", rank, message.substr(1));
  std::vector<int32_t> words(message.size() / sizeof(int32_t));
  if (!words.empty()) std::memcpy(words.data(), &message[1], message.size() - 1);
  std::span<const int32_t> rest = words;
  const auto take_side = [&] {
    const std::span<const int32_t> side = rest.subspan(1, rest.front());
    rest = rest.subspan(1 + side.size());
    return side;
  };
  while (!rest.empty()) {
    const std::span<const int32_t> source = take_side();
    corpus.add(source, take_side());
  }
}

std::span<const int64_t> numbers_within(Range range, std::span<const int64_t> ascending) {
  return {std::ranges::lower_bound(ascending, range.begin), std::ranges::lower_bound(ascending, range.end)};
}

}  // namespace

ShardReader::ShardReader(const fs::path& folder, const Split& split, int64_t most_open, DataReaders readers)
    : readers_(std::move(readers)),
      own_(heddle::split(split.totals.pairs, readers_.ranks, readers_.rank)),
      longest_(split.totals.longest()),
      most_open_(most_open) {
  Range numbers;
  for (const DataShard& shard : split.shards) {
    numbers = {numbers.end, numbers.end + shard.pairs};
    const Range own = intersect(numbers, own_);
    if (!own.empty()) shards_.push_back({folder / shard.digest.file, shard, numbers.begin, own});
  }
}

Corpus ShardReader::read(std::span<const int64_t> numbers) {
  if (readers_.ranks == 1) return read_own(numbers);
  std::string own;
  try {
    own = message_of(read_own(numbers_within(own_, numbers)));
  } catch (const InputError& error) {
    own = static_cast<char>(Outcome::bad_input) + std::string(error.what());
  } catch (const Error& error) {
    own = static_cast<char>(Outcome::failure) + std::string(error.what());
  }
  Corpus all;
  int rank = 0;
  for (const std::string& message : readers_.all_gather(own)) add_pairs(message, rank++, all);
  return all;
}

Corpus ShardReader::read_own(std::span<const int64_t> numbers) {
  const int64_t kept =
      readers_.holds_in_memory ? std::ssize(shards_) : std::min(most_open_, std::ssize(shards_));
  for (Shard& shard : std::span(shards_).first(kept)) shard.file = open(shard);
  return corpus_in_parallel(std::ssize(numbers), [&](Range part) {
    return read_serially(numbers.subspan(part.begin, part.size()));
  });
}

Corpus ShardReader::read_serially(std::span<const int64_t> numbers) const {
  Corpus corpus;
  for (const Shard& shard : shards_) {
    const std::span<const int64_t> wanted = numbers_within(shard.own, numbers);
    if (wanted.empty()) continue;
    const auto file = open(shard);
    for (const int64_t number : wanted) {
      const int64_t pair = number - shard.first_number;
      if (shard.description.offset_index.value().read(*file, pair, longest_, corpus)) continue;
      throw InputError(
          "{} is corrupt: the checksum of its pair {} does not match; the same heddle prepare restores it",
          shard.path.string(), pair);
    }
  }
  return corpus;
}

std::shared_ptr<const CachedFile> ShardReader::open(const Shard& shard) const {
  if (shard.file) return shard.file;
  auto file = std::make_shared<CachedFile>(shard.path);
  if (readers_.holds_in_memory) {
    shard.description.offset_index.value().load(*file, shard.own.shifted(-shard.first_number),
                                                shard.description.digest.bytes);
    file->close();
  }
  return file;
}

}  // namespace heddle
