#include "io/data/batch_sampler.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "io/data/permutation.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/property.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

/// Pair i has the source {first + i} and a target of lengths[i] tokens.
Corpus corpus_of(const std::vector<int>& lengths, int32_t first = 0) {
  Corpus corpus;
  for (const int length : lengths) {
    corpus.add(std::vector{first + static_cast<int32_t>(corpus.size())}, std::vector<int32_t>(length));
  }
  return corpus;
}

struct Epoch {
  std::vector<int32_t> order;
  std::vector<int64_t> pairs;   ///< of each batch
  std::vector<int64_t> tokens;  ///< of each batch
};

Epoch draw_pass(const Corpus& corpus, int64_t number, int64_t batch_tokens, uint64_t seed,
                double fraction = 1) {
  Epoch epoch;
  const DataCursor start{{.epoch = number}};
  BatchSampler batches({fraction_of(data_source_of(corpus), fraction)}, start, batch_tokens, seed);
  for (DataCursor cursor = start; cursor != DataCursor{{.epoch = number + 1}};) {
    const GlobalBatch batch = batches.next();
    epoch.pairs.push_back(std::ssize(batch.pairs));
    epoch.tokens.push_back(0);
    for (const Pair& pair : batch.pairs) {
      epoch.order.push_back(pair.source[0]);
      epoch.tokens.back() += std::ssize(pair.target);
    }
    cursor = batch.next;
  }
  return epoch;
}

RC_GTEST_PROP(BatchSampler, VisitEveryPairOnceWithinTheBudget, (uint64_t seed)) {
  const auto lengths = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 30)));
  const int64_t budget = *rc::gen::inRange(1, 300);
  Epoch epoch = draw_pass(corpus_of(lengths), *rc::gen::inRange(0, 5), budget, seed);
  for (size_t i = 0; i < epoch.pairs.size(); ++i) {
    RC_ASSERT(epoch.pairs[i] == 1 || (epoch.pairs[i] > 1 && epoch.tokens[i] <= budget));
  }
  std::vector<int32_t> all(lengths.size());
  std::iota(all.begin(), all.end(), 0);
  RC_ASSERT(std::ranges::is_permutation(epoch.order, all));
}

RC_GTEST_PROP(BatchSampler, AreFullButForTheLastFewWhichAreAboutHalfFull, (uint64_t seed)) {
  constexpr int longest = 10;
  const auto lengths =
      *rc::gen::container<std::vector<int>>(*rc::gen::inRange(200, 600), rc::gen::inRange(1, longest + 1));
  const int64_t budget = *rc::gen::inRange(100, 200);
  const std::vector<int64_t> tokens = draw_pass(corpus_of(lengths), 0, budget, seed).tokens;
  for (size_t i = 0; i < tokens.size(); ++i) {
    RC_ASSERT(tokens[i] > (i + 3 < tokens.size() ? budget : budget / 2) - longest);
  }
}

RC_GTEST_PROP(BatchSampler, OfAFractionHoldThoseOfEverySmallerOneWhateverTheSeed, (uint64_t seed)) {
  const Corpus corpus = corpus_of(*rc::gen::container<std::vector<int>>(100, rc::gen::inRange(1, 30)));
  std::set<int32_t> smaller;
  for (const int percent : {1, 10, 37, 100}) {
    const std::vector<int32_t> order = draw_pass(corpus, percent, 100, seed + percent, percent / 100.0).order;
    const std::set<int32_t> pairs(order.begin(), order.end());
    RC_ASSERT(std::ssize(order) == percent && pairs.size() == order.size());
    RC_ASSERT(std::ranges::includes(pairs, smaller));
    RC_ASSERT(percent == 1 || *pairs.rbegin() > 50);
    smaller = pairs;
  }
}

TEST(BatchSampler, HalveTheEndOfAnEpochOverAFraction) {
  EXPECT_THAT(draw_pass(corpus_of(std::vector(62, 3)), 0, 30, 1, 0.5).tokens, ElementsAre(30, 30, 15, 18));
}

TEST(BatchSampler, HalveTheEndOfAnEpoch) {
  const Corpus corpus = corpus_of(std::vector(31, 1));
  EXPECT_THAT(draw_pass(corpus, 0, 10, 1).tokens, ElementsAre(10, 10, 6, 5));
  EXPECT_THAT(draw_pass(corpus, 0, 31, 1).tokens, ElementsAre(31));
  EXPECT_THAT(draw_pass(corpus, 0, INT64_MAX, 1).tokens, ElementsAre(31));
}

TEST(BatchSampler, TakeTheirOrderFromTheSeedAndTheEpochAlone) {
  const Corpus corpus = corpus_of(std::vector(100, 3));
  const std::vector<int32_t> order = draw_pass(corpus, 0, 20, 1).order;
  EXPECT_EQ(draw_pass(corpus, 0, 77, 1).order, order);
  EXPECT_NE(draw_pass(corpus, 1, 20, 1).order, order);
  EXPECT_NE(draw_pass(corpus, 0, 20, 2).order, order);
}

std::vector<int32_t> sources_of(const GlobalBatch& batch) {
  std::vector<int32_t> sources;
  for (const Pair& pair : batch.pairs) sources.push_back(pair.source[0]);
  return sources;
}

/// Saved runs go on in this order, so it must never change.
TEST(BatchSampler, FollowThePermutationOfTheSeedAndTheEpochAcrossWindows) {
  const int64_t size = 2 * DataSource::usual_window_pairs + 100;
  const std::vector<int32_t> found = draw_pass(corpus_of(std::vector(size, 2)), 3, 1000, 7).order;
  const Permutation order(size, Random(7).at("order").at(3));
  ASSERT_EQ(std::ssize(found), size);
  for (int64_t i = 0; i < size; ++i) ASSERT_EQ(found[i], order[i]);
  EXPECT_THAT(std::vector(found.begin(), found.begin() + 4), ElementsAre(5585, 1772, 3399, 2503));
}

TEST(BatchSampler, EachSampleAllOfACorpusThatIsSortedByLength) {
  constexpr int tenth = 5000;
  std::vector<int> lengths(10 * tenth);
  for (int i = 0; i < 10 * tenth; ++i) lengths[i] = 1 + i / tenth;
  const Epoch epoch = draw_pass(corpus_of(lengths), 0, 11'000, 1);
  auto pair = epoch.order.begin();
  for (const int64_t pairs : epoch.pairs) {
    std::array<double, 10> shares{};
    for (int64_t i = 0; i < pairs; ++i) shares.at(*pair++ / tenth) += 1 / static_cast<double>(pairs);
    // Four standard deviations, for the half batches of 1000 pairs that end an epoch.
    EXPECT_THAT(shares, testing::Each(testing::DoubleNear(0.1, 0.04)));
  }
}

TEST(BatchSampler, FetchOneWindowToGoOnFromDeepInAHugeCorpus) {
  constexpr int64_t size = 10'000'000'000;
  int64_t fetched = 0;
  const DataSource data{{.pairs = size, .target_tokens = size}, [&](std::span<const int64_t> numbers) {
                          fetched += std::ssize(numbers);
                          return corpus_of(std::vector(numbers.size(), 1));
                        }};
  const DataCursor next = BatchSampler({data}, {{5, size / 2, size / 2}}, 100, 1).next().next;
  EXPECT_EQ(next, (DataCursor{{5, size / 2 + 100, size / 2 + 100}}));
  EXPECT_EQ(fetched, DataSource::usual_window_pairs);
}

TEST(BatchSampler, RefuseACursorFromOtherData) {
  const DataSource data = data_source_of(corpus_of({1, 1}));
  EXPECT_THROW(BatchSampler({data}, {{.pairs = 2}}, 10, 1).next(), Error);
  EXPECT_THROW(BatchSampler({data}, {.other_datasets = {{}}}, 10, 1), Error);
}

/// Sources from 0, 1000 and 2000, weighted 5 : 2 : 1.
std::vector<DataSource> three_sources() {
  std::vector sources{data_source_of(corpus_of(std::vector(700, 2))),
                      data_source_of(corpus_of(std::vector(30, 9), 1000)),
                      data_source_of(corpus_of(std::vector(900, 4), 2000))};
  sources[0].weight = 5;
  sources[1].weight = 2;
  return sources;
}

TEST(MixedBatches, AreFullAndEachKeepToTheWeights) {
  BatchSampler batches(three_sources(), {}, 1600, 1);
  for (int step = 0; step < 50; ++step) {
    const GlobalBatch batch = batches.next();
    EXPECT_THAT(batch.ids->target_tokens(), testing::AllOf(testing::Gt(1600 - 9), testing::Le(1600)));
    std::array<double, 3> counts{};
    for (const int32_t source : sources_of(batch)) ++counts.at(source / 1000);
    const double eighth = static_cast<double>(batch.pairs.size()) / 8;
    EXPECT_THAT(counts, testing::Pointwise(testing::DoubleNear(4), {5 * eighth, 2 * eighth, eighth}));
  }
}

TEST(MixedBatches, VisitEveryPairOnceInEachEpochOfItsDataset) {
  BatchSampler batches(three_sources(), {}, 100, 1);
  std::vector<int32_t> small;
  while (small.size() < 60) {
    std::ranges::copy_if(sources_of(batches.next()), std::back_inserter(small),
                         [](int32_t source) { return source / 1000 == 1; });
  }
  std::vector<int32_t> all(30);
  std::iota(all.begin(), all.end(), 1000);
  const std::vector first(small.begin(), small.begin() + 30);
  const std::vector second(small.begin() + 30, small.begin() + 60);
  EXPECT_THAT(first, testing::UnorderedElementsAreArray(all));
  EXPECT_THAT(second, testing::UnorderedElementsAreArray(all));
  EXPECT_NE(first, second);
}

TEST(MixedBatches, GoOnAlikeFromAnySavedCursor) {
  BatchSampler unbroken(three_sources(), {}, 500, 3);
  std::string saved = nlohmann::json(DataCursor()).dump();
  for (int step = 0; step < 30; ++step) {
    const GlobalBatch expected = unbroken.next();
    const GlobalBatch found = BatchSampler(three_sources(), nlohmann::json::parse(saved), 500, 3).next();
    EXPECT_EQ(sources_of(found), sources_of(expected));
    EXPECT_EQ(found.next, expected.next);
    saved = nlohmann::json(found.next).dump();
  }
}

TEST(DataCursor, IsThreeNumbersInJsonOutsideAMixture) {
  const auto json = nlohmann::json::parse(R"({"pass": 1, "pairs": 2, "tokens": 3})");
  EXPECT_EQ(json.get<DataCursor>(), (DataCursor{{1, 2, 3}}));
  EXPECT_EQ(nlohmann::json(DataCursor{{1, 2, 3}}), json);
}

TEST(DataCursor, StartsANewEpochInEveryDataset) {
  EXPECT_EQ(new_epoch({{1, 2, 3}, {{7, 8, 9}}}), (DataCursor{{2, 0, 0}, {{8, 0, 0}}}));
}

/// Pearson's statistic for 100 cells that should be equally full. With at most 99 degrees of freedom, it
/// exceeds 160 about once in ten thousand times.
double chi_squared(const std::array<int, 100>& counts) {
  const double due = std::accumulate(counts.begin(), counts.end(), 0) / 100.0;
  double sum = 0;
  for (const int count : counts) sum += (count - due) * (count - due) / due;
  return sum;
}

TEST(Permutation, PutsAnyPairInAnyPlaceEquallyOften) {
  std::array<int, 100> counts{};
  for (uint64_t key = 0; key < 2000; ++key) {
    const Permutation order(10, Random(key));
    for (int place = 0; place < 10; ++place) ++counts.at(place * 10 + order[place]);
  }
  EXPECT_LT(chi_squared(counts), 160);
}

TEST(Permutation, DrawsNeighboursIndependentlyFromAllOfAHugeCorpus) {
  constexpr int64_t tenth = 1'000'000'000;
  const Permutation order(10 * tenth, Random(1));
  std::array<int, 100> counts{};
  for (int place = 0; place < 20'000; place += 2) {
    ++counts.at(order[place] / tenth * 10 + order[place + 1] / tenth);
  }
  EXPECT_LT(chi_squared(counts), 160);
}

}  // namespace
}  // namespace heddle
