#include <numeric>

#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

/// Chunks of odd sizes, which therefore start at odd addresses.
constexpr Range parts[] = {{0, ParamChunk::longest}, {16384, 16385}, {16385, 16500}, {16500, 17001}};
constexpr int64_t weights = 17001;

TEST_P(KernelTest, TheSquaredNormLeavesOutCopies) {
  const Matrix gradient = random(weights, 1);
  const Tensor on_device = put_fp32(gradient);
  Matrix expected(1, 1, 5);
  const Tensor sum = put_fp32(expected);
  std::vector<ParamChunk> chunks;
  for (const Range part : parts) {
    const bool counted = chunks.size() != 2;
    chunks.push_back({.gradient = on_device.row<float>(part.begin),
                      .size = static_cast<int32_t>(part.size()),
                      .counted = counted});
    for (int64_t i = part.begin; counted && i < part.end; ++i) expected(0) += gradient(i) * gradient(i);
  }
  kernels().run(SquaredNorm{put(chunks), sum});
  kernels().run(SquaredNorm{{}, sum});
  EXPECT_NEAR(get(sum)(0), expected(0), 1e-5 * expected(0));
}

TEST_P(KernelTest, AdamFollowsItsFormulaAndRoundsTheCopyToNearest) {
  const Matrix gradient = random(weights, 1);
  Matrix master = random(weights, 1), first = random(weights, 1), second = random(weights, 1);
  for (double& value : second.values) value = std::abs(value);
  const Tensor w = put_fp32(master), m = put_fp32(first), v = put_fp32(second), g = put_fp32(gradient);
  const Tensor copy = type() == DType::bf16 ? blank(weights, 1) : w;
  std::vector<ParamChunk> chunks;
  for (const auto [at, end] : parts) {
    chunks.push_back({w.row<float>(at),
                      {m.row<float>(at), v.row<float>(at)},
                      g.row<float>(at),
                      type() == DType::bf16 ? copy.row<BFloat16>(at) : nullptr,
                      nullptr,
                      static_cast<int32_t>(end - at),
                      false});
  }
  kernels().run(Adam{put(chunks), 0.5F, 0.9F, 0.98F, 0.01F, 0.1F, 2});

  const Matrix found = get(w), found_first = get(m), found_second = get(v), rounded = get(copy);
  for (int64_t i = 0; i < weights; ++i) {
    first(i) = 0.9 * first(i) + 0.1 * 0.5 * gradient(i);
    second(i) = 0.98 * second(i) + 0.02 * std::pow(0.5 * gradient(i), 2);
    ASSERT_NEAR(found_first(i), first(i), 1e-6) << i;
    ASSERT_NEAR(found_second(i), second(i), 1e-6) << i;
    ASSERT_NEAR(found(i), master(i) - 0.1 * first(i) / (2 * std::sqrt(second(i)) + 0.01), 1e-5) << i;
    ASSERT_EQ(rounded(i), with_element(type(), [&]<class T>(T) {
                return static_cast<float>(T(static_cast<float>(found(i))));
              }));
  }
}

TEST_P(KernelTest, AdamShrinksTheChunksThatDecayAndTheEmaFollows) {
  const Matrix master = random(weights, 1), average = random(weights, 1);
  const Tensor w = put_fp32(master), a = put_fp32(average);
  // With these, Adam itself takes step_size off every weight.
  const Matrix ones(weights, 1, 1);
  const Tensor m = put_fp32(ones), v = put_fp32(ones), g = put_fp32(ones);
  std::vector<ParamChunk> chunks;
  for (const auto [at, end] : parts) {
    chunks.push_back({w.row<float>(at),
                      {m.row<float>(at), v.row<float>(at)},
                      g.row<float>(at),
                      nullptr,
                      a.row<float>(at),
                      static_cast<int32_t>(end - at),
                      false,
                      chunks.size() != 2});
  }
  kernels().run(Adam{put(chunks), 1, 0.9F, 0.98F, 0, 0.1F, 1, 0.75F});
  kernels().run(UpdateEma{put(chunks), 0.2F});

  const Matrix found = get(w), found_average = get(a);
  for (int64_t i = 0; i < weights; ++i) {
    const double weight = (parts[2].contains(i) ? 1 : 0.75) * master(i) - 0.1;
    ASSERT_NEAR(found(i), weight, 1e-6) << i;
    ASSERT_NEAR(found_average(i), 0.8 * average(i) + 0.2 * weight, 1e-6) << i;
  }
}

TEST_P(KernelTest, AChunkHasItsOwnFactorsOnTheStepAndOnEpsilon) {
  const Matrix ones(weights, 1, 1);
  const Tensor w = put_fp32(ones), m = put_fp32(ones), v = put_fp32(ones), g = put_fp32(ones);
  std::vector<ParamChunk> chunks;
  for (const auto [at, end] : parts) {
    chunks.push_back({.master = w.row<float>(at),
                      .slots = {m.row<float>(at), v.row<float>(at)},
                      .gradient = g.row<float>(at),
                      .size = static_cast<int32_t>(end - at)});
  }
  chunks[2].step_factor = 0.5;
  chunks[2].epsilon_factor = 3;
  kernels().run(Adam{put(chunks), 1, 0.9F, 0.98F, 1, 0.1F, 1});
  kernels().run(Sgd{put(chunks), 0.25F});

  const Matrix found = get(w);
  for (int64_t i = 0; i < weights; ++i)
    ASSERT_NEAR(found(i), parts[2].contains(i) ? 1 - 0.05 / 4 - 0.125 : 1 - 0.1 / 2 - 0.25, 1e-6) << i;
}

TEST_P(KernelTest, NesterovMomentumAndSgdTogetherLookAhead) {
  const Matrix gradient = random(weights, 1), master = random(weights, 1), momentum = random(weights, 1);
  const Tensor w = put_fp32(master), m = put_fp32(momentum), g = put_fp32(gradient);
  const Tensor copy = type() == DType::bf16 ? blank(weights, 1) : w;
  std::vector<ParamChunk> chunks;
  for (const auto [at, end] : parts) {
    chunks.push_back({.master = w.row<float>(at),
                      .slots = {m.row<float>(at)},
                      .gradient = g.row<float>(at),
                      .rounded = type() == DType::bf16 ? copy.row<BFloat16>(at) : nullptr,
                      .size = static_cast<int32_t>(end - at),
                      .decays = chunks.size() != 2});
  }
  kernels().run(NesterovMomentum{put(chunks), 0.5F, 0.8F});
  kernels().run(Sgd{put(chunks), 2, 0.75F});

  const Matrix found = get(w), found_momentum = get(m);
  for (int64_t i = 0; i < weights; ++i) {
    const double moved = 0.8 * momentum(i) + 0.1 * gradient(i);
    ASSERT_NEAR(found_momentum(i), moved, 1e-6) << i;
    ASSERT_NEAR(found(i),
                (parts[2].contains(i) ? 1 : 0.75) * master(i) - 2 * (0.8 * moved + 0.1 * gradient(i)), 1e-5)
        << i;
  }
  EXPECT_TRUE(matches(copy, found));
}

TEST_P(KernelTest, EachMatrixIsDividedByItsOwnNormAndZerosStayZeros) {
  constexpr int64_t size = 21 * 37;
  Matrix x = random(3 * 21, 37);
  std::fill_n(x.values.begin() + size, size, 0);
  for (double& value : std::span(x.values).last(size)) value *= 1024;
  Matrix expected = x;
  for (const std::span one :
       {std::span(expected.values).first(size), std::span(expected.values).last(size)}) {
    const double norm = std::sqrt(std::inner_product(one.begin(), one.end(), one.begin(), 0.0));
    for (double& value : one) value /= norm;
  }
  const Tensor out = blank(x.rows, x.cols);
  kernels().run(Normalize{put_fp32(x), 3, out});
  EXPECT_TRUE(matches(out, expected));
}

}  // namespace
}  // namespace heddle
