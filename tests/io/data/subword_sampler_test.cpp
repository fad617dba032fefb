#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <set>

#include "io/data/batch_sampler.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/property.hpp"

namespace heddle {
namespace {

using Spelling = std::vector<int32_t>;

/// Piece n stands for n letters, and is made of its two halves.
SubwordSampler halving(double probability) {
  std::vector<std::optional<Parents>> parents(9);
  for (int32_t n = 2; n < std::ssize(parents); ++n) parents[n] = {n / 2, n - n / 2};
  return {parents, probability};
}

/// Sources and targets of these lengths, in tokens of eight letters.
DataSource splitting_source(const std::vector<int>& lengths, double probability) {
  Corpus corpus;
  for (const int length : lengths) corpus.add(Spelling(length, 8), Spelling(length, 8));
  DataSource data = data_source_of(corpus);
  data.subword_sampler = halving(probability);
  return data;
}

std::vector<Spelling> sides_of(const GlobalBatch& batch) {
  std::vector<Spelling> sides;
  for (const Pair& pair : batch.pairs) {
    for (const auto side : {pair.source, pair.target}) sides.emplace_back(side.begin(), side.end());
  }
  return sides;
}

TEST(SubwordSampler, SplitsATokenAndThenEachParentByTheSameChance) {
  constexpr int trials = 20'000;
  const SubwordSampler subword_sampler = halving(0.3);
  std::map<Spelling, double> shares;
  for (int i = 0; i < trials; ++i) shares[subword_sampler.split(Spelling{4}, Random(i), 9)] += 1.0 / trials;
  const std::map<Spelling, double> expected = {{{4}, 0.7},
                                               {{2, 2}, 0.3 * 0.7 * 0.7},
                                               {{1, 1, 2}, 0.3 * 0.3 * 0.7},
                                               {{2, 1, 1}, 0.3 * 0.7 * 0.3},
                                               {{1, 1, 1, 1}, 0.3 * 0.3 * 0.3}};
  EXPECT_EQ(shares.size(), expected.size());
  for (const auto& [ids, share] : expected) EXPECT_NEAR(shares[ids], share, 0.01);
}

TEST(SubwordSampler, KeepsTheParentsInOrderAndStopsAtTheMostTokens) {
  EXPECT_EQ(halving(1).split(Spelling{0, 7, 3}, Random(1), 5), (Spelling{0, 1, 2, 4, 3}));
  EXPECT_EQ(halving(1).split(Spelling{7, 3}, Random(1), 1), (Spelling{7, 3}));
}

RC_GTEST_PROP(SplitBatches, KeepTheTextTheBudgetAndTheLongestAndEndInNoTinyBatch, (uint64_t seed)) {
  constexpr int longest = 12;
  auto lengths = *rc::gen::container<std::vector<int>>(*rc::gen::inRange(60, 120), rc::gen::inRange(1, 4));
  lengths.push_back(longest);
  const int64_t budget = *rc::gen::inRange(60, 100);
  BatchSampler batches({splitting_source(lengths, *rc::gen::inRange(1, 11) / 10.0)}, {}, budget, seed);
  std::vector<int> stored;
  for (DataCursor cursor; cursor != DataCursor{{.epoch = 1}};) {
    const GlobalBatch batch = batches.next();
    RC_ASSERT(batch.ids->totals().longest() <= longest);
    RC_ASSERT(batch.ids->target_tokens() <= budget);
    RC_ASSERT(batch.ids->target_tokens() > budget / 2 - longest);
    for (const Pair& pair : batch.pairs)
      stored.push_back(std::reduce(pair.target.begin(), pair.target.end()) / 8);
    cursor = batch.next;
  }
  RC_ASSERT(std::ranges::is_permutation(stored, lengths));
}

TEST(SplitBatches, LetNoTargetOutgrowABatch) {
  BatchSampler batches({splitting_source({2, 20}, 1)}, {}, 5, 1);
  const std::array tokens{batches.next().ids->target_tokens(), batches.next().ids->target_tokens()};
  EXPECT_THAT(tokens, testing::UnorderedElementsAre(5, 20));
}

TEST(SplitBatches, GoOnFromAnyCursorAloneAndInAMixture) {
  const DataSource data = splitting_source({1, 2, 3, 4, 5, 6, 7, 30}, 0.4);
  for (const std::vector<DataSource>& sources : {std::vector{data}, std::vector{data, data}}) {
    BatchSampler unbroken(sources, {}, 40, 7);
    DataCursor cursor;
    for (int step = 0; step < 12; ++step) {
      const GlobalBatch batch = unbroken.next();
      EXPECT_EQ(sides_of(BatchSampler(sources, cursor, 40, 7).next()), sides_of(batch));
      cursor = batch.next;
    }
  }
}

TEST(SplitBatches, DifferWithTheSideThePlaceTheEpochAndTheSeed) {
  DataSource data = splitting_source({40, 40}, 0.5);
  data.totals.longest_source = 1000;
  std::set<Spelling> spellings;
  for (const uint64_t seed : {1, 2}) {
    BatchSampler batches({data}, {}, 1000, seed);
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const Spelling& side : sides_of(batches.next())) spellings.insert(side);
    }
  }
  EXPECT_EQ(spellings.size(), 16U);
}

}  // namespace
}  // namespace heddle
