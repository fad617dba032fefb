#include "trainer/step/micro_batches.hpp"

#include "model/inference/example_batch.hpp"
#include "trainer/step/flops.hpp"

namespace heddle {

namespace {

int64_t length(const Pair& pair) { return std::ssize(pair.source) + std::ssize(pair.target); }

std::vector<Range> fill_greedily(std::span<const Pair> pairs, int64_t tokens) {
  std::vector<Range> ranges;
  int64_t source = 0;
  int64_t target = 0;
  for (int64_t i = 0; i < std::ssize(pairs); ++i) {
    source += std::ssize(pairs[i].source);
    target += std::ssize(pairs[i].target);
    if (ranges.empty() || std::max(source, target) > tokens) {
      ranges.push_back({i, i});
      source = std::ssize(pairs[i].source);
      target = std::ssize(pairs[i].target);
    }
    ++ranges.back().end;
  }
  return ranges;
}

/// On the tokens of one copy. A bound far above a replica's share would only reserve memory. Twice leaves
/// room for longer sources.
int64_t bound_of(const RunSettings& settings) {
  return std::min(divide_up(settings.train.micro_batch_tokens, settings.train.copies()),
                  2 * divide_up(settings.train.batch_tokens, settings.layout.data));
}

/// An interleaved schedule takes micro-batches in groups, and a group that is not full leaves gaps.
int64_t multiple_of(const RunSettings& settings) {
  return settings.pipeline.chunks > 1 ? settings.layout.pipeline : 1;
}

}  // namespace

std::vector<Range> shares_of_replicas(std::span<const Pair> pairs, int replicas) {
  int64_t total = 0;
  for (const Pair& pair : pairs) total += length(pair);
  // A pair goes to the replica whose share of the tokens holds the pair's middle.
  std::vector<Range> shares;
  int64_t next = 0;
  int64_t before = 0;
  for (int replica = 0; replica < replicas; ++replica) {
    const int64_t first = next;
    const int64_t end = split(total, replicas, replica).end;
    while (next < std::ssize(pairs) && before + length(pairs[next]) / 2 < end)
      before += length(pairs[next++]);
    shares.push_back({first, next});
  }
  return shares;
}

std::vector<Range> cut_by_tokens(std::span<const Pair> pairs, int64_t tokens, int64_t multiple) {
  const int64_t wanted = round_up(std::ssize(fill_greedily(pairs, tokens)), multiple);
  // The least bound that needs no more ranges leaves no small one at the end.
  int64_t too_few = 0;
  while (tokens - too_few > 1) {
    const int64_t middle = (too_few + tokens) / 2;
    (std::ssize(fill_greedily(pairs, middle)) <= wanted ? tokens : too_few) = middle;
  }
  return fill_greedily(pairs, tokens);
}

std::vector<Batch> micro_batches(std::span<const Pair> pairs, const RunSettings& settings, int replica,
                                 int copies, int64_t most_tokens) {
  const Layout& layout = settings.layout;
  const int64_t tokens = std::min(bound_of(settings), most_tokens);
  const std::vector<Range> shares = shares_of_replicas(pairs, layout.data);
  const auto pairs_in = [&](Range range) { return pairs.subspan(range.begin, range.size()); };
  // Under ZeRO-3 all replicas run as many micro-batches. An empty one only joins the collectives.
  int64_t common_count = 0;
  if (shards_weights(settings)) {
    for (const Range other : shares)
      common_count = std::max(common_count, std::ssize(fill_greedily(pairs_in(other), tokens)));
    common_count = round_up(common_count, multiple_of(settings));
  }

  const Range share = shares[replica];
  std::vector<Batch> batches;
  for (const Range range :
       cut_by_tokens(pairs_in(share), tokens, std::max(common_count, multiple_of(settings)))) {
    Batch& batch = batches.emplace_back();
    batch.copies = copies;
    for (int copy = 0; copy < copies; ++copy) {
      for (int64_t i = share.begin + range.begin; i < share.begin + range.end; ++i)
        add_example(batch, pairs[i], copy * std::ssize(pairs) + i);
    }
    batch.pad(layout.tensor);
  }
  batches.resize(std::max({std::ssize(batches), common_count, int64_t{1}}));
  return batches;
}

MicroBatchSizes::MicroBatchSizes(const RunSettings& settings, const Workload& workload)
    : most_tokens(settings.train.copies() * std::max(bound_of(settings), workload.longest)) {
  const int copies = settings.train.copies();
  const auto rounded_up = [](double number) { return static_cast<int64_t>(std::ceil(number)); };
  // An epoch of less than two batches is halved.
  const int64_t batches_in_an_epoch = divide_up(workload.epoch_tokens, settings.train.batch_tokens);
  const auto batch =
      static_cast<double>(batches_in_an_epoch > 2 ? settings.train.batch_tokens
                                                  : divide_up(workload.epoch_tokens, batches_in_an_epoch));
  const double pairs = std::ceil(batch / settings.layout.data / workload.target_tokens);
  // The sentence that does not fit leaves half its length unused, on average.
  const double longer_side = workload.target_tokens * std::max(1.0, workload.source_ratio);
  const double pairs_in_each = std::max(1.0, static_cast<double>(bound_of(settings)) / longer_side - 0.5);
  const auto cut_into = [&](double at_least) -> Cut {
    const int64_t count = std::min(round_up(rounded_up(at_least), multiple_of(settings)), rounded_up(pairs));
    const double targets = copies * pairs * workload.target_tokens / static_cast<double>(count);
    return {count, copies * divide_up(rounded_up(pairs), count), rounded_up(targets * workload.source_ratio),
            rounded_up(targets), label_fraction(settings.model, workload)};
  };
  fullest_tokens = copies * std::min(bound_of(settings), rounded_up(1.1 * pairs * longer_side));
  usual = cut_into(pairs / pairs_in_each);
  coarse = cut_into(0.95 * pairs / pairs_in_each);
  high_count = usual.count + settings.layout.pipeline;
}

}  // namespace heddle
