#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

struct Shape {
  int64_t tokens;
  int64_t inputs;
  int64_t outputs;
  int64_t margin;
};

/// The last five exceed a CPU's blocks along each side, and make its threads split K.
constexpr Shape shapes[] = {{1, 1, 1, 0},      {19, 7, 13, 0},  {32, 64, 48, 0},   {48, 30, 101, 27},
                            {0, 8, 8, 0},      {1101, 5, 9, 0}, {14, 1101, 35, 1}, {13, 33, 1101, 3},
                            {2, 515, 2101, 0}, {1601, 3, 5, 0}};

Matrix transposed(const Matrix& a) {
  Matrix result(a.cols, a.rows);
  for (int64_t r = 0; r < a.rows; ++r) {
    for (int64_t c = 0; c < a.cols; ++c) result(c, r) = a(r, c);
  }
  return result;
}

Matrix plus_matmul(Matrix sum, const Matrix& a, const Matrix& b) {
  for (int64_t r = 0; r < a.rows; ++r) {
    for (int64_t c = 0; c < b.cols; ++c) {
      for (int64_t k = 0; k < a.cols; ++k) sum(r, c) += a(r, k) * b(k, c);
    }
  }
  return sum;
}

TEST_P(KernelTest, AForwardGemmAddsItsBiasAndAppliesRelu) {
  for (const auto [tokens, inputs, outputs, margin] : shapes) {
    const Matrix x = random(tokens, inputs), w = random(outputs, inputs), bias = random(outputs, 1);
    Matrix y = plus_matmul({tokens, outputs}, x, transposed(w));
    Gemm gemm{.a = put(x), .b = put(w), .out = blank(tokens, outputs, margin), .transpose_b = true};
    kernels().run(gemm);
    EXPECT_TRUE(matches(gemm.out, y)) << tokens;

    for (int64_t i = 0; i < std::ssize(y.values); ++i) y.values[i] += bias(i % outputs);
    gemm.bias = put_fp32(bias);
    kernels().run(gemm);
    EXPECT_TRUE(matches(gemm.out, y)) << tokens;

    for (double& value : y.values) value = std::max(value, 0.0);
    gemm.relu = true;
    kernels().run(gemm);
    EXPECT_TRUE(matches(gemm.out, y)) << tokens;
  }
}

TEST_P(KernelTest, AFewRowsOfADecodingStepGiveWhatTheyDoAmongMany) {
  const Matrix x = random(80, 301), w = random(263, 301);
  const Matrix y = plus_matmul({80, 263}, x, transposed(w));
  for (const int64_t rows : {1, 16, 17, 48, 64, 80}) {
    const Gemm gemm{
        .a = put(x).slice_rows({0, rows}), .b = put(w, 5), .out = blank(rows, 263, 3), .transpose_b = true};
    kernels().run(gemm);
    Matrix first_rows(rows, 263);
    std::copy_n(y.values.begin(), first_rows.values.size(), first_rows.values.begin());
    EXPECT_TRUE(matches(gemm.out, first_rows)) << rows;
  }
}

TEST_P(KernelTest, AnInputsGradientIsWrittenOrAdded) {
  for (const auto [tokens, inputs, outputs, margin] : shapes) {
    const Matrix d_y = random(tokens, outputs), w = random(outputs, inputs),
                 earlier = random(tokens, inputs, 3);
    for (const bool accumulate : {false, true}) {
      const Tensor d_x = accumulate ? put(earlier) : blank(tokens, inputs);
      kernels().run(Gemm{.a = put(d_y, margin), .b = put(w), .out = d_x, .accumulate = accumulate});
      EXPECT_TRUE(matches(d_x, plus_matmul(accumulate ? earlier : Matrix(tokens, inputs), d_y, w))) << tokens;
    }
  }
}

TEST_P(KernelTest, AWeightsGradientIsAddedInFp32) {
  for (const auto [tokens, inputs, outputs, margin] : shapes) {
    const Matrix d_y = random(tokens, outputs), x = random(tokens, inputs),
                 earlier = random(outputs, inputs, 3);
    const Tensor d_w = put_fp32(earlier);
    kernels().run(
        Gemm{.a = put(d_y, margin), .b = put(x), .out = d_w, .transpose_a = true, .accumulate = true});
    const Matrix expected = plus_matmul(earlier, transposed(d_y), x), found = get(d_w);
    const double rounding = 1e-4 * static_cast<double>(std::max<int64_t>(1, tokens / 100));
    for (size_t i = 0; i < found.values.size(); ++i) {
      ASSERT_NEAR(found.values[i], expected.values[i], rounding) << tokens;
    }
  }
}

/// One of `count` matrices that are stacked by rows, transposed if asked.
Matrix unstacked(const Matrix& all, int64_t count, int64_t index, bool transpose) {
  Matrix one(all.rows / count, all.cols);
  std::copy_n(all.values.begin() + index * std::ssize(one.values), one.values.size(), one.values.begin());
  return transpose ? transposed(one) : one;
}

TEST_P(KernelTest, ABatchedGemmScalesEachProductAndItsAddend) {
  for (const int64_t count : {1, 7}) {
    const Matrix a = random(count * 19, 70), b = random(count * 70, 37), addend = random(count * 19, 37, 3);
    Matrix expected = addend;
    for (int64_t i = 0; i < count; ++i) {
      const Matrix one = plus_matmul({19, 37}, unstacked(a, count, i, false), unstacked(b, count, i, false));
      for (int64_t j = 0; j < 19 * 37; ++j)
        expected.values[i * 19 * 37 + j] = 0.5 * one.values[j] - 3 * addend.values[i * 19 * 37 + j];
    }
    const Tensor out = blank(expected.rows, expected.cols);
    kernels().run(BatchedGemm{put(a), put(b), out, count, false, false, false, 0.5F, put(addend), -3});
    EXPECT_TRUE(matches(out, expected)) << count;
  }
}

TEST_P(KernelTest, ASymmetricBatchedGemmFillsBothTriangles) {
  for (const auto& [count, side] : {std::pair(1, 1), {1, 133}, {7, 67}}) {
    for (const bool tall : {false, true}) {
      const Matrix x = tall ? random(count * 9, side) : random(count * side, 9);
      Matrix expected(0, side);
      for (int64_t i = 0; i < count; ++i) {
        const Matrix one =
            plus_matmul({side, side}, unstacked(x, count, i, tall), unstacked(x, count, i, !tall));
        for (const double value : one.values) expected.values.push_back(2 * value);
        expected.rows += side;
      }
      const Tensor out = blank(expected.rows, side);
      kernels().run(BatchedGemm{put(x), put(x), out, count, tall, !tall, true, 2});
      EXPECT_TRUE(matches(out, expected)) << side;
    }
  }
}

}  // namespace
}  // namespace heddle
