#include "io/data/batches.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "io/data/permutation.hpp"
#include "tests/support/property.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

/// Pair i has the source {i} and a target of lengths[i] tokens.
Corpus corpus_of(const std::vector<int>& lengths) {
  Corpus corpus;
  for (const int length : lengths) {
    corpus.add(std::vector{static_cast<int32_t>(corpus.size())}, std::vector<int32_t>(length));
  }
  return corpus;
}

struct Pass {
  std::vector<int32_t> order;
  std::vector<int64_t> pairs;   ///< of each batch
  std::vector<int64_t> tokens;  ///< of each batch
};

Pass draw_pass(const Corpus& corpus, int64_t number, int64_t batch_tokens, uint64_t seed) {
  Pass pass;
  for (Cursor cursor{.pass = number}; cursor != Cursor{.pass = number + 1};) {
    const Draw draw = draw_batch(corpus, cursor, batch_tokens, seed);
    pass.pairs.push_back(std::ssize(draw.pairs));
    pass.tokens.push_back(0);
    for (const Pair& pair : draw.pairs) {
      pass.order.push_back(pair.source[0]);
      pass.tokens.back() += std::ssize(pair.target);
    }
    cursor = draw.next;
  }
  return pass;
}

RC_GTEST_PROP(Batches, VisitEveryPairOnceWithinTheBudget, (uint64_t seed)) {
  const auto lengths = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(1, 30)));
  const int64_t budget = *rc::gen::inRange(1, 300);
  Pass pass = draw_pass(corpus_of(lengths), *rc::gen::inRange(0, 5), budget, seed);
  for (size_t i = 0; i < pass.pairs.size(); ++i) {
    RC_ASSERT(pass.pairs[i] == 1 || (pass.pairs[i] > 1 && pass.tokens[i] <= budget));
  }
  std::vector<int32_t> all(lengths.size());
  std::iota(all.begin(), all.end(), 0);
  RC_ASSERT(std::ranges::is_permutation(pass.order, all));
}

RC_GTEST_PROP(Batches, AreFullButForTheLastFewWhichAreAboutHalfFull, (uint64_t seed)) {
  constexpr int longest = 10;
  const auto lengths =
      *rc::gen::container<std::vector<int>>(*rc::gen::inRange(200, 600), rc::gen::inRange(1, longest + 1));
  const int64_t budget = *rc::gen::inRange(100, 200);
  const std::vector<int64_t> tokens = draw_pass(corpus_of(lengths), 0, budget, seed).tokens;
  for (size_t i = 0; i < tokens.size(); ++i) {
    RC_ASSERT(tokens[i] > (i + 3 < tokens.size() ? budget : budget / 2) - longest);
  }
}

TEST(Batches, HalveTheEndOfAPass) {
  const Corpus corpus = corpus_of(std::vector(31, 1));
  EXPECT_THAT(draw_pass(corpus, 0, 10, 1).tokens, ElementsAre(10, 10, 6, 5));
  EXPECT_THAT(draw_pass(corpus, 0, 31, 1).tokens, ElementsAre(31));
  EXPECT_THAT(draw_pass(corpus, 0, INT64_MAX, 1).tokens, ElementsAre(31));
}

TEST(Batches, TakeTheirOrderFromTheSeedAndThePassAlone) {
  const Corpus corpus = corpus_of(std::vector(100, 3));
  const std::vector<int32_t> order = draw_pass(corpus, 0, 20, 1).order;
  EXPECT_EQ(draw_pass(corpus, 0, 77, 1).order, order);
  EXPECT_NE(draw_pass(corpus, 1, 20, 1).order, order);
  EXPECT_NE(draw_pass(corpus, 0, 20, 2).order, order);
}

/// Pearson's statistic for 100 cells that should be equally full. With at most 99 degrees of freedom, it
/// passes 160 about once in ten thousand times.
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
