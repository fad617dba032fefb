#include "trainer/training/micro_batches.hpp"

namespace heddle {

namespace {

int64_t length(const Pair& pair) { return std::ssize(pair.source) + std::ssize(pair.target); }

std::vector<Range> fill_greedily(std::span<const Pair> pairs, int64_t tokens) {
  std::vector<Range> runs;
  int64_t source = 0;
  int64_t target = 0;
  for (int64_t i = 0; i < std::ssize(pairs); ++i) {
    source += std::ssize(pairs[i].source);
    target += std::ssize(pairs[i].target);
    if (runs.empty() || std::max(source, target) > tokens) {
      runs.push_back({i, i});
      source = std::ssize(pairs[i].source);
      target = std::ssize(pairs[i].target);
    }
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

Range share_of_replica(std::span<const Pair> pairs, int replicas, int replica) {
  int64_t total = 0;
  for (const Pair& pair : pairs) total += length(pair);
  // A pair goes to the replica whose share of the tokens holds the pair's middle.
  const Range tokens = split(total, replicas, replica);
  Range share;
  int64_t before = 0;
  for (const Pair& pair : pairs) {
    const int64_t middle = before + length(pair) / 2;
    if (middle < tokens.begin) ++share.begin;
    if (middle < tokens.end) ++share.end;
    before += length(pair);
  }
  return share;
}

std::vector<Range> cut_by_tokens(std::span<const Pair> pairs, int64_t tokens) {
  const size_t fewest = fill_greedily(pairs, tokens).size();
  // The least bound that needs no more runs leaves no small one at the end.
  int64_t too_few = 0;
  while (tokens - too_few > 1) {
    const int64_t middle = (too_few + tokens) / 2;
    (fill_greedily(pairs, middle).size() == fewest ? tokens : too_few) = middle;
  }
  return fill_greedily(pairs, tokens);
}

std::vector<Batch> micro_batches(std::span<const Pair> pairs, Layout layout, int replica, int64_t tokens) {
  const Range share = share_of_replica(pairs, layout.data, replica);
  std::vector<Batch> batches;
  for (const Range run : cut_by_tokens(pairs.subspan(share.begin, share.size()), tokens)) {
    Batch& batch = batches.emplace_back();
    for (int64_t i = share.begin + run.begin; i < share.begin + run.end; ++i) {
      batch.add_pair(pairs[i].source, pairs[i].target, i);
    }
    batch.pad(layout.tensor);
  }
  return batches;
}

}  // namespace heddle
