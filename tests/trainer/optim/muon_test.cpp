#include <gmock/gmock.h>

#include <numbers>
#include <set>

#include "model/blocks/model_chunk.hpp"
#include "model/kernels/cpu/cpu_kernels.hpp"
#include "parallel/data/whole_matrices.hpp"
#include "parallel/devices/cpu_device.hpp"
#include "trainer/optim/newton_schulz.hpp"

namespace heddle {
namespace {

/// Σ σₖ uₖ vₖᵀ, where the vectors are orthonormal cosines.
std::vector<float> with_singular_values(const std::vector<double>& sigmas, int rows, int cols) {
  const auto cosine = [](size_t k, int i, int size) {
    return std::sqrt(2.0 / size) * std::cos(std::numbers::pi * static_cast<double>(k + 1) * (i + 0.5) / size);
  };
  std::vector<float> values(static_cast<size_t>(rows) * cols);
  for (int i = 0; i < rows * cols; ++i) {
    for (size_t k = 0; k < sigmas.size(); ++k)
      values[i] += static_cast<float>(sigmas[k] * cosine(k, i / cols, rows) * cosine(k, i % cols, cols));
  }
  return values;
}

TEST(NewtonSchulz, KeepsTheSingularVectorsAndAppliesItsPolynomialToTheSingularValues) {
  const std::vector<double> before{12, 4, 3, 0.01};
  std::vector<double> after;
  for (double sigma : before) {
    sigma /= std::sqrt(12 * 12 + 4 * 4 + 3 * 3 + 0.01 * 0.01);
    for (int i = 0; i < 5; ++i)
      sigma = 3.4445 * sigma - 4.775 * std::pow(sigma, 3) + 2.0315 * std::pow(sigma, 5);
    after.push_back(3 * sigma);
  }
  CpuDevice device;
  Arena arena(device, 1 << 20, {});
  for (const auto& [rows, cols] : {std::pair(21, 70), {70, 21}, {40, 40}}) {
    const Tensor matrix = arena.tensor(rows, cols, DType::fp32);
    write(device, with_singular_values(before, rows, cols), matrix);
    orthogonalize(matrix, 1, 3, DType::fp32, *make_cpu_kernels(), arena);
    EXPECT_THAT(read(device, matrix),
                testing::Pointwise(testing::FloatNear(1e-4), with_singular_values(after, rows, cols)));
  }
}

TEST(WholeMatrices, OfTheBaseModelGoToOneRankEachAndGiveAllRanksAboutAsMuchWork) {
  Parameters parameters(2, 1, DType::bf16);
  const ModelChunk model(parameters, {}, {0, block_count({})});
  for (const int ranks : {1, 2, 6, 16}) {
    std::set<std::pair<size_t, size_t>> matrices;
    std::vector<int64_t> values;
    for (const std::vector<MatrixBatch>& batches : assign_matrices(parameters, ranks)) {
      values.push_back(0);
      for (const MatrixBatch& batch : batches) {
        values.back() += batch.size();
        for (const auto [parameter, shard] : batch.matrices)
          EXPECT_TRUE(matrices.emplace(parameter, shard).second);
      }
    }
    // Each of 18 attentions has 4 matrices, and each of 12 feed-forward layers has 2. All have a side of 512.
    EXPECT_EQ(matrices.size(), 18U * 4 + 12 * 2);
    EXPECT_LE(std::ranges::max(values) - std::ranges::min(values), 512 * 512) << ranks;
  }
}

}  // namespace
}  // namespace heddle
