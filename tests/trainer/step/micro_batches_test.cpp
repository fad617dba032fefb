#include "trainer/step/micro_batches.hpp"

#include "tests/support/property.hpp"

namespace heddle {
namespace {

const std::vector<int32_t> ids(50, 4);

Pair pair_of(size_t source, size_t target) {
  return {std::span(ids).first(source), std::span(ids).first(target)};
}

RC_GTEST_PROP(MicroBatches, HoldEveryPairOnceWithinTheBoundAndKeepItsNumber, ()) {
  std::vector<Pair> pairs(*rc::gen::inRange(0, 60));
  for (Pair& pair : pairs) pair = pair_of(*rc::gen::inRange(1, 50), *rc::gen::inRange(1, 50));
  const Layout layout{.data = *rc::gen::inRange(1, 6), .tensor = *rc::gen::inRange(1, 6)};
  const int64_t bound = *rc::gen::inRange(1, 200);
  RunSettings settings{.train = {.micro_batch_tokens = bound}, .layout = layout};
  settings.layout.pipeline = *rc::gen::inRange(1, 5);
  settings.pipeline.chunks = *rc::gen::inRange(1, 3);

  settings.communication.zero = *rc::gen::element(1, 3);

  size_t next = 0;
  for (int replica = 0; replica < layout.data; ++replica) {
    std::vector<Batch> batches = micro_batches(pairs, settings, replica);
    RC_ASSERT(!batches.empty());
    if (shards_weights(settings)) RC_ASSERT(batches.size() == micro_batches(pairs, settings, 0).size());
    while (!batches.empty() && batches.back().target.empty()) batches.pop_back();
    for (const Batch& batch : batches) {
      RC_ASSERT(batch.source.size() % layout.tensor == 0U && batch.target.size() % layout.tensor == 0U);
      const size_t first = next;
      int64_t sources = 0, targets = 0;
      for (const Span& span : batch.cross_spans) {
        if (span.queries == 0 || span.keys == 0) continue;
        RC_ASSERT(batch.target[span.first_query].sentence == static_cast<int32_t>(next));
        RC_ASSERT(span.keys == std::ssize(pairs[next].source) &&
                  span.queries == std::ssize(pairs[next].target));
        sources += span.keys;
        targets += span.queries;
        ++next;
      }
      RC_ASSERT(next == first + 1 || (next > first && std::max(sources, targets) <= bound));
    }
  }
  RC_ASSERT(next == pairs.size());
}

TEST(MicroBatches, AreEvenAndNotFullOnesWithARemnant) {
  const std::vector pairs(12, pair_of(3, 10));
  EXPECT_EQ(cut_by_tokens(pairs, 110), (std::vector<Range>{{0, 6}, {6, 12}}));
}

TEST(MicroBatches, FillWholeGroupsAsFarAsThePairsAllow) {
  const std::vector pairs(12, pair_of(3, 10));
  EXPECT_EQ(cut_by_tokens(pairs, 110, 3), (std::vector<Range>{{0, 4}, {4, 8}, {8, 12}}));
  EXPECT_EQ(cut_by_tokens(std::span(pairs).first(2), 110, 3), (std::vector<Range>{{0, 1}, {1, 2}}));
}

TEST(MicroBatches, ReplicasGetEqualTokensAndNotEqualPairs) {
  std::vector pairs(5, pair_of(10, 10));
  pairs.push_back(pair_of(50, 50));
  EXPECT_EQ(shares_of_replicas(pairs, 2), (std::vector<Range>{{0, 5}, {5, 6}}));
}

}  // namespace
}  // namespace heddle
