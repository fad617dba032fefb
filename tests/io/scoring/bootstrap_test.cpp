#include "io/scoring/bootstrap.hpp"

#include <gtest/gtest.h>

#include <random>

namespace heddle {
namespace {

/// Lines of 12 tokens, whose quality is the line's own times the system's, with some noise.
std::vector<BleuCounts> lines_of_system(double quality, unsigned seed) {
  std::mt19937 of_lines(1);
  std::mt19937 noise(seed);
  std::vector<BleuCounts> lines(100, {.proposed = {12, 11, 10, 9}, .reference_length = 12});
  for (BleuCounts& line : lines) {
    const auto matched = static_cast<int64_t>(quality * static_cast<double>(of_lines() % 9 + noise() % 3));
    for (int order = 0; order < Bleu::orders; ++order)
      line.matched[order] = std::max<int64_t>(0, matched - order);
  }
  return lines;
}

TEST(Bootstrap, FindsNoDifferenceBetweenASystemAndItself) {
  const ResampledBleu system(lines_of_system(1, 2));
  const BleuDifference test(system, ResampledBleu(lines_of_system(1, 2)));
  EXPECT_EQ(std::tuple(test.difference, test.low, test.high, test.p_value), std::tuple(0, 0, 0, 1));
  EXPECT_GT(std::ranges::max(system.resampled), system.score + 3);
}

TEST(Bootstrap, FindsAWorseSystemFromEitherSide) {
  const ResampledBleu better(lines_of_system(1, 2));
  const ResampledBleu worse(lines_of_system(0.9, 3));
  const BleuDifference test(better, worse);
  EXPECT_LT(test.p_value, 0.01);
  EXPECT_TRUE(0 < test.low && test.low < test.difference && test.difference < test.high);
  EXPECT_EQ(BleuDifference(worse, better).p_value, test.p_value);
  EXPECT_EQ(BleuDifference(worse, better).high, -test.low);
}

TEST(Bootstrap, TellsEquallyGoodSystemsApartAsOftenAsItsLevelSays) {
  int told_apart = 0;
  for (unsigned seed = 2; seed < 402; seed += 2) {
    const BleuDifference test(ResampledBleu(lines_of_system(1, seed)),
                              ResampledBleu(lines_of_system(1, seed + 1)));
    told_apart += test.p_value < 0.1 ? 1 : 0;
  }
  EXPECT_NEAR(told_apart, 20, 10);
}

}  // namespace
}  // namespace heddle
