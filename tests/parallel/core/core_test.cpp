#include <bit>
#include <cmath>

#include "parallel/core/bfloat16.hpp"
#include "parallel/core/random.hpp"
#include "parallel/core/range.hpp"
#include "tests/support/property.hpp"

namespace heddle {
namespace {

RC_GTEST_PROP(Split, CoversEverythingOnceInNearlyEqualRanges, ()) {
  const int64_t count = *rc::gen::inRange<int64_t>(0, int64_t{1} << 40);
  const int64_t parts = *rc::gen::inRange(1, 100);
  int64_t next = 0;
  for (int64_t i = 0; i < parts; ++i) {
    const Range range = split(count, parts, i);
    RC_ASSERT(range.begin == std::exchange(next, range.end));
    RC_ASSERT(range.size() == count / parts || range.size() == count / parts + 1);
  }
  RC_ASSERT(next == count);
}

TEST(BFloat16, RoundsToNearestAndTiesToEven) {
  const auto rounded = [](float value) { return static_cast<float>(BFloat16(value)); };
  EXPECT_EQ(rounded(1 + 0x1p-8F), 1);
  EXPECT_EQ(rounded(1 + 0x3p-8F), 1 + 0x1p-6F);
  EXPECT_EQ(rounded(-1 - 0x1.1p-8F), -1 - 0x1p-7F);
  EXPECT_TRUE(std::isnan(rounded(std::bit_cast<float>(0x7FFFFFFFU))));
}

TEST(Random, NeighbouringCoordinatesGiveUniformAndUncorrelatedDraws) {
  constexpr int side = 400;
  const auto draw = [](int seed, int row, int col) { return Random(seed).at(row).uniform(col) - 0.5; };
  double mean = 0, variance = 0, along = 0, across = 0, reseeded = 0;
  for (int row = 0; row < side; ++row) {
    for (int col = 0; col < side; ++col) {
      const double x = draw(1, row, col) / (side * side);
      mean += x;
      variance += x * draw(1, row, col);
      along += x * draw(1, row, col + 1);
      across += x * draw(1, row + 1, col);
      reseeded += x * draw(2, row, col);
    }
  }
  // Four standard errors each.
  EXPECT_NEAR(mean, 0, 4 * std::sqrt(1.0 / 12) / side);
  EXPECT_NEAR(variance, 1.0 / 12, 4 * std::sqrt(1.0 / 180) / side);
  for (const double covariance : {along, across, reseeded}) EXPECT_NEAR(covariance, 0, 4.0 / 12 / side);
}

TEST(Random, TheOrderOfCoordinatesMatters) {
  EXPECT_NE(Random(1).at(2).key(), Random(2).at(1).key());
  EXPECT_NE(Random(1).at(1).key(), Random(2).at(2).key());
  EXPECT_NE(Random(1).at(2).at(3).key(), Random(1).at(3).at(2).key());
}

}  // namespace
}  // namespace heddle
