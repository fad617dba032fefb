#include "model/kernels/sampling.hpp"

#include <gmock/gmock.h>

namespace heddle {
namespace {

/// Within four standard deviations of 20,000 samples.
void expect_shares(const Sampling& sampling, const std::vector<double>& expected) {
  constexpr int samples = 20000;
  std::vector<double> shares(expected.size());
  for (int i = 0; i < samples; ++i) {
    std::vector<float> weights{1, 4, 0, 3, 2};
    shares.at(sample_index(weights, sampling, Random(i))) += 1.0 / samples;
  }
  for (size_t i = 0; i < shares.size(); ++i) {
    EXPECT_NEAR(shares[i], expected[i], 1e-9 + 4 * std::sqrt(expected[i] * (1 - expected[i]) / samples)) << i;
  }
}

TEST(Sampling, IsInProportionToTheWeights) { expect_shares({}, {0.1, 0.4, 0, 0.3, 0.2}); }

TEST(Sampling, AtHalfTheTemperatureSquaresThem) {
  expect_shares({.temperature = 0.5}, {1 / 30.0, 16 / 30.0, 0, 9 / 30.0, 4 / 30.0});
}

TEST(Sampling, KeepsTheLikeliestByNumberAndThenByShare) {
  expect_shares({.top_k = 3}, {0, 4 / 9.0, 0, 3 / 9.0, 2 / 9.0});
  expect_shares({.top_p = 0.75}, {0, 4 / 9.0, 0, 3 / 9.0, 2 / 9.0});
  expect_shares({.top_k = 3, .top_p = 0.75}, {0, 4 / 7.0, 0, 3 / 7.0, 0});
  expect_shares({.top_p = 0}, {0, 1, 0, 0, 0});
  expect_shares({.top_k = 99}, {0.1, 0.4, 0, 0.3, 0.2});
}

}  // namespace
}  // namespace heddle
