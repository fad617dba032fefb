#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

struct Case {
  int64_t rows;
  int64_t width;
  bool adds = true;
  bool norms = true;
  int64_t margin = 0;
  bool rms = false;  ///< and then with no bias, and a large epsilon
};

constexpr Case cases[] = {{35, 37},
                          {3, 2},
                          {21, 128},
                          {9, 1024},
                          {5, 2501},
                          {0, 16},
                          {35, 40, false, true},
                          {35, 40, true, false},
                          {27, 768},
                          {11, 2056},
                          {700, 8, true, true, 8},
                          {5, 64, true, true, 3},
                          {35, 37, true, true, 0, true},
                          {11, 2056, true, true, 0, true},
                          {9, 64, false, true, 0, true}};

template <class Term>
double mean(int64_t count, Term term) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum / static_cast<double>(count);
}

TEST_P(KernelTest, AddAndNormFollowsItsFormula) {
  for (const Case& c : cases) {
    const std::vector<Token> tokens = random_tokens(c.rows, 5);
    const Matrix x = random(c.rows, c.width), branch = random(c.rows, c.width);
    const Matrix gain = random(c.width, 1), zeros(c.width, 1);
    const Matrix bias = c.rms ? zeros : random(c.width, 1), shift = c.rms ? zeros : random(c.width, 1);
    const float epsilon = c.rms ? 0.25F : 1e-5F;
    Matrix sum = x, out = x, moments(c.rows, 2);
    for (int64_t r = 0; r < c.rows; ++r) {
      for (int64_t i = 0; c.adds && i < c.width; ++i) {
        sum(r, i) += mask(some_dropout(), tokens[r], i) * (branch(r, i) + bias(i));
      }
      const double center = moments(r, 0) = c.rms ? 0 : mean(c.width, [&](int64_t i) { return sum(r, i); });
      moments(r, 1) =
          1 / std::sqrt(mean(c.width, [&](int64_t i) { return std::pow(sum(r, i) - center, 2); }) + epsilon);
      for (int64_t i = 0; i < c.width; ++i)
        out(r, i) = (sum(r, i) - center) * moments(r, 1) * gain(i) + shift(i);
    }

    AddNorm call{.x = put(x, c.margin), .out = blank(c.rows, c.width, 2 * c.margin)};
    if (c.adds) call = {call.x, put(branch), put_fp32(bias), put(tokens), some_dropout(), {}, call.out};
    if (c.norms)
      call.norm = {put_fp32(gain), put_fp32(shift), c.adds ? blank(c.rows, c.width) : call.x,
                   blank_fp32(c.rows, 2), epsilon};
    if (c.rms) call.bias = call.norm.shift = {};
    kernels().run(call);
    EXPECT_TRUE(matches(call.out, c.norms ? out : sum)) << c.width;
    if (!c.norms) continue;
    EXPECT_TRUE(matches(call.norm.input, sum)) << c.width;
    EXPECT_TRUE(matches(call.norm.moments, moments)) << c.width;
  }
}

TEST_P(KernelTest, AddAndNormsGradientFollowsItsFormula) {
  for (const Case& c : cases) {
    const std::vector<Token> tokens = random_tokens(c.rows, 5);
    const Matrix d_out = random(c.rows, c.width), input = random(c.rows, c.width);
    const Matrix gain = random(c.width, 1), moments = random(c.rows, 2);
    const auto n = [&](int64_t r, int64_t i) { return (input(r, i) - moments(r, 0)) * moments(r, 1); };
    Matrix d_gain = random(c.width, 1), d_shift = random(c.width, 1), d_bias = random(c.width, 1);
    Matrix d_x = c.adds ? Matrix(c.rows, c.width) : random(c.rows, c.width), d_branch(c.rows, c.width);

    // As the model calls it: in place after a sum, and accumulating after a norm alone.
    AddNormGradient call{.d_out = put(d_out, c.margin), .accumulate = !c.adds};
    call.d_x = c.adds ? call.d_out : put(d_x);
    if (c.adds) {
      call.tokens = put(tokens);
      call.dropout = some_dropout();
      call.d_branch = blank(c.rows, c.width, 2 * c.margin);
      call.d_bias = put_fp32(d_bias);
    }
    if (c.norms) {
      call.norm = {put_fp32(gain), put_fp32(gain), put(input), put_fp32(moments)};
      call.d_gain = put_fp32(d_gain);
      call.d_shift = put_fp32(d_shift);
    }
    if (c.rms) call.norm.shift = call.d_shift = call.d_bias = {};
    kernels().run(call);

    for (int64_t r = 0; r < c.rows; ++r) {
      const double center = c.rms ? 0 : mean(c.width, [&](int64_t i) { return gain(i) * d_out(r, i); });
      const double along = mean(c.width, [&](int64_t i) { return gain(i) * d_out(r, i) * n(r, i); });
      for (int64_t i = 0; i < c.width; ++i) {
        const double g =
            c.norms ? moments(r, 1) * (gain(i) * d_out(r, i) - center - n(r, i) * along) : d_out(r, i);
        d_x(r, i) += g;
        d_branch(r, i) = g * mask(some_dropout(), tokens[r], i);
        d_bias(i) += d_branch(r, i);
        d_gain(i) += d_out(r, i) * n(r, i);
        d_shift(i) += d_out(r, i);
      }
    }
    EXPECT_TRUE(matches(call.d_x, d_x)) << c.width;
    if (c.adds) {
      EXPECT_TRUE(matches(call.d_branch, d_branch)) << c.width;
      EXPECT_TRUE(c.rms || matches(call.d_bias, d_bias)) << c.width;
    }
    if (c.norms) {
      EXPECT_TRUE(matches(call.d_gain, d_gain)) << c.width;
      EXPECT_TRUE(c.rms || matches(call.d_shift, d_shift)) << c.width;
    }
  }
}

}  // namespace
}  // namespace heddle
