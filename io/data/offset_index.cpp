#include "io/data/offset_index.hpp"

#include <array>

#include "io/storage/checksum.hpp"

namespace heddle {

namespace {

struct Row {
  int64_t source;
  int64_t target;
  int64_t checksum;
};

constexpr int64_t row_bytes = sizeof(Row);
constexpr int64_t token_bytes = sizeof(int32_t);
static_assert(row_bytes == OffsetIndex::columns * sizeof(int64_t));

int64_t checksum_of(Pair pair, uint64_t seed) {
  return static_cast<int64_t>(
      short_checksum(std::as_bytes(pair.target), short_checksum(std::as_bytes(pair.source), seed)));
}

/// Whether a sentence could lie there, so that damaged offsets ask for no vast read.
bool is_plausible(Range tokens, int64_t pairs_before, int64_t longest) {
  return tokens.begin >= 0 && tokens.begin <= pairs_before * longest && !tokens.empty() &&
         tokens.size() <= longest;
}

std::vector<int32_t> read_tokens(const CachedFile& shard, int64_t address, Range tokens) {
  std::vector<int32_t> ids(tokens.size());
  shard.read_at(address + tokens.begin * token_bytes, std::as_writable_bytes(std::span(ids)));
  return ids;
}

}  // namespace

uint64_t OffsetIndex::key_of(const Corpus& pairs) {
  return checksum_of({pairs.sources().tokens, pairs.targets().tokens}, 0);
}

std::vector<int64_t> OffsetIndex::rows_of(const Corpus& pairs, uint64_t key) {
  std::vector<int64_t> table;
  for (int64_t i = 0; i <= pairs.size(); ++i) {
    const int64_t checksum = i < pairs.size() ? checksum_of(pairs[i], key + i) : 0;
    table.insert(table.end(), {pairs.sources().offsets[i], pairs.targets().offsets[i], checksum});
  }
  return table;
}

bool OffsetIndex::read(const CachedFile& shard, int64_t i, int64_t longest, Corpus& corpus) const {
  std::array<Row, 2> row_and_next{};
  shard.read_at(rows + i * row_bytes, std::as_writable_bytes(std::span(row_and_next)));
  const auto& [row, next] = row_and_next;
  const Range source_tokens{row.source, next.source};
  const Range target_tokens{row.target, next.target};
  if (!is_plausible(source_tokens, i, longest) || !is_plausible(target_tokens, i, longest)) return false;

  const std::vector<int32_t> source = read_tokens(shard, sources, source_tokens);
  const std::vector<int32_t> target = read_tokens(shard, targets, target_tokens);
  if (checksum_of({source, target}, key + i) != row.checksum) return false;
  corpus.add(source, target);
  return true;
}

/// Offsets that are damaged load too little, and `read` then finds them out.
void OffsetIndex::load(CachedFile& shard, Range pairs, int64_t bytes) const {
  shard.load(Range{pairs.begin, pairs.end + 1}.scaled(row_bytes).shifted(rows));
  const auto row_at = [&](int64_t i) {
    Row row{};
    shard.read_at(rows + i * row_bytes, std::as_writable_bytes(std::span(&row, 1)));
    return row;
  };
  for (const auto& [address, side] : {std::pair(sources, &Row::source), std::pair(targets, &Row::target)}) {
    const Range tokens{row_at(pairs.begin).*side, row_at(pairs.end).*side};
    if (tokens.begin >= 0 && tokens.begin < tokens.end && tokens.end <= (bytes - address) / token_bytes)
      shard.load(tokens.scaled(token_bytes).shifted(address));
  }
}

}  // namespace heddle
