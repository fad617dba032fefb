#include <numbers>

#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

constexpr std::pair<int64_t, int64_t> shapes[] = {{33, 53}, {150, 2}, {70, 256}, {0, 8}, {900, 8}, {2, 3400}};

double exact_gelu(double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }

double exact_swish(double x) { return x / (1 + std::exp(-x)); }

double gelu_by_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

double exact_tanh(double x) { return std::tanh(x); }

TEST_P(KernelTest, SmoothActivationsFollowTheirFormulas) {
  for (const auto& [activation, exact] : {std::pair(Activation::gelu, &exact_gelu),
                                          {Activation::swish, &exact_swish},
                                          {Activation::gelu_tanh, &gelu_by_tanh},
                                          {Activation::tanh, &exact_tanh}}) {
    for (const auto& [rows, cols] : shapes) {
      Matrix x = random(rows, cols, 2);
      const Activate call{activation, put(x, 8), blank(rows, cols, 16)};
      kernels().run(call);
      std::ranges::transform(x.values, x.values.begin(), exact);
      EXPECT_TRUE(matches(call.out, x)) << cols;
    }
  }
}

TEST_P(KernelTest, SwishAndItsSlopeStayFiniteFarFromZero) {
  Matrix x(1, 2), slopes(1, 2, 1);
  x.values = {-256, 256};
  const Activate forward{Activation::swish, put(x), blank(1, 2)};
  const ColumnSums backward{put(slopes), put_fp32(Matrix(2, 1)), Activation::swish, forward.x};
  kernels().run(forward);
  kernels().run(backward);
  x(0, 0) = slopes(0, 0) = 0;
  EXPECT_TRUE(matches(forward.out, x));
  EXPECT_TRUE(matches(backward.x, slopes));
}

TEST_P(KernelTest, MultiplyWorksInPlaceToo) {
  for (const auto& [rows, cols] : shapes) {
    Matrix a = random(rows, cols);
    const Matrix b = random(rows, cols);
    const Multiply call{put(a, 8), put(b), blank(rows, cols, 16)};
    kernels().run(call);
    kernels().run(Multiply{call.a, call.b, call.a});
    std::ranges::transform(a.values, b.values, a.values.begin(), std::multiplies());
    EXPECT_TRUE(matches(call.out, a)) << cols;
    EXPECT_TRUE(matches(call.a, a)) << cols;
  }
}

TEST_P(KernelTest, DropoutOnAShareOfTheFeaturesDrawsAsForTheWholeLayer) {
  for (const auto& [rows, cols] : shapes) {
    const std::vector<Token> tokens = random_tokens(rows, 5);
    Matrix x = random(rows, cols);
    const ApplyDropout call{put(x, 8), put(tokens), some_dropout(), blank(rows, cols, 16), 21, 0.5};
    kernels().run(call);
    for (int64_t i = 0; i < rows * cols; ++i)
      x.values[i] *= 0.5 * mask(some_dropout(), tokens[i / cols], 21 + i % cols);
    EXPECT_TRUE(matches(call.out, x)) << cols;
  }
}

TEST_P(KernelTest, ConvertRoundsToBf16AndWidensExactly) {
  for (const auto& [rows, cols] : shapes) {
    Matrix x = random(rows, cols, 2);
    const Tensor narrow{blank_fp32(rows, cols).data, DType::bf16, rows, cols};
    const Tensor wide = blank_fp32(rows, cols);
    for (double& value : x.values) value = static_cast<float>(value * 1.001);
    kernels().run(Convert{put_fp32(x), narrow});
    kernels().run(Convert{narrow, wide});
    std::vector<float> expected;
    for (const double value : x.values)
      expected.push_back(static_cast<float>(BFloat16(static_cast<float>(value))));
    EXPECT_EQ(read(device(), wide), expected) << cols;
  }
}

TEST_P(KernelTest, AddAddsToEitherType) {
  for (const auto& [rows, cols] : shapes) {
    const Matrix from = random(rows, cols);
    Matrix expected = random(rows, cols);
    const Tensor wide = put_fp32(expected);
    const Tensor alike = put(expected, 3);
    kernels().run(Add{put(from), wide});
    kernels().run(Add{put(from), alike});
    for (size_t i = 0; i < from.values.size(); ++i) expected.values[i] += from.values[i];
    EXPECT_TRUE(matches(wide, expected)) << cols;
    EXPECT_TRUE(matches(alike, expected)) << cols;
  }
}

TEST_P(KernelTest, GatherRowsCopiesTheNamedRows) {
  const std::vector<int32_t> places{7, 0, 4, 7};
  for (const int64_t cols : {1, 37, 300}) {
    const Matrix from = random(9, cols);
    Matrix expected = random(4, cols);
    const Tensor to = put(expected);
    kernels().run(GatherRows{put(from, 3), put(places), to});
    for (int64_t r = 0; r < std::ssize(places); ++r) {
      for (int64_t c = 0; c < cols; ++c) expected(r, c) = from(places[r], c);
    }
    EXPECT_EQ(get(to).values, expected.values) << cols;
  }
}

TEST_P(KernelTest, ScatterRowsWritesTheNamedRowsAndNoOthers) {
  const std::vector<int32_t> places{7, 0, 4};
  for (const int64_t cols : {1, 37, 300}) {
    const Matrix from = random(5, cols);
    Matrix expected = random(9, cols);
    const Tensor to = put(expected);
    kernels().run(ScatterRows{put(from, 3), put(places), to});
    for (int64_t r = 0; r < std::ssize(places); ++r) {
      for (int64_t c = 0; c < cols; ++c) expected(places[r], c) = from(r, c);
    }
    EXPECT_EQ(get(to).values, expected.values) << cols;
  }
}

TEST_P(KernelTest, ColumnSumsAreTakenAfterTheActivationsSlope) {
  const std::pair<Activation, double (*)(double)> slopes[] = {
      {Activation::none, [](double) { return 1.0; }},
      {Activation::relu, [](double x) { return x > 0 ? 1.0 : 0.0; }},
      {Activation::gelu, [](double x) { return (exact_gelu(x + 1e-6) - exact_gelu(x - 1e-6)) / 2e-6; }},
      {Activation::gelu_tanh,
       [](double x) { return (gelu_by_tanh(x + 1e-6) - gelu_by_tanh(x - 1e-6)) / 2e-6; }},
      {Activation::tanh, [](double x) { return std::pow(std::cosh(x), -2); }},
      {Activation::swish, [](double x) { return (exact_swish(x + 1e-6) - exact_swish(x - 1e-6)) / 2e-6; }}};
  for (const auto& [rows, cols] : shapes) {
    for (const auto& [activation, slope] : slopes) {
      const Matrix input = random(rows, cols, 2);
      Matrix x = random(rows, cols), sums = random(cols, 1);
      const ColumnSums call{put(x, 8), put_fp32(sums), activation,
                            activation == Activation::none ? Tensor{} : put(input)};
      const ColumnSums without_sums{put(x), {}, activation, call.input};
      kernels().run(call);
      kernels().run(without_sums);
      for (int64_t i = 0; i < rows * cols; ++i) sums(i % cols) += x.values[i] *= slope(input.values[i]);
      EXPECT_TRUE(matches(call.x, x)) << cols;
      EXPECT_TRUE(matches(without_sums.x, x)) << cols;
      EXPECT_TRUE(matches(call.sums, sums)) << cols;
    }
  }
}

}  // namespace
}  // namespace heddle
