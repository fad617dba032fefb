#include "model/kernels/cpu/gemm_partition.hpp"

#include <gtest/gtest.h>

namespace heddle {
namespace {

constexpr GemmShape gemm_grain{4, 32, 2};

TEST(GemmPartition, HoldEachMultiplicationOnce) {
  for (const GemmShape whole : {GemmShape{1, 1, 1}, {5, 70, 3}, {61, 33, 45}, {3, 2, 999}}) {
    for (int threads = 1; threads <= 24; ++threads) {
      const GemmPartition parts(whole, threads, gemm_grain);
      std::vector<int> counts(whole.rows * whole.cols * whole.depth);
      for (int thread = 0; thread < threads; ++thread) {
        const auto [rows, cols, depth] = parts.of(thread);
        EXPECT_FALSE(depth.empty());
        EXPECT_LE(rows.size(), parts.largest().rows);
        EXPECT_LE(cols.size(), parts.largest().cols);
        for (int64_t r = rows.begin; r < rows.end; ++r) {
          for (int64_t c = cols.begin; c < cols.end; ++c) {
            for (int64_t k = depth.begin; k < depth.end; ++k)
              ++counts[(r * whole.cols + c) * whole.depth + k];
          }
        }
      }
      EXPECT_EQ(std::ranges::count(counts, 1), std::ssize(counts)) << whole.depth << " on " << threads;
    }
  }
}

TEST(GemmPartition, CutTheSideThatIsFarLongerThanTheOthers) {
  EXPECT_EQ(GemmPartition({2048, 128, 128}, 2, gemm_grain).of(1).rows, (Range{1024, 2048}));
  EXPECT_EQ(GemmPartition({4, 2048, 128}, 2, gemm_grain).of(1).cols, (Range{1024, 2048}));
  EXPECT_EQ(GemmPartition({128, 128, 2048}, 2, gemm_grain).of(1).depth, (Range{1024, 2048}));
}

}  // namespace
}  // namespace heddle
