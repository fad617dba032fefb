#include <complex>
#include <numeric>

#include "tests/model/kernels/kernel_fixture.hpp"

namespace heddle {
namespace {

constexpr int32_t vocabulary = 9;
constexpr int64_t positions = 7;
constexpr float scale = 1.5F;

struct Case {
  int64_t tokens;
  int64_t width;
  Range ids;
};

constexpr Case cases[] = {{150, 37, {0, 9}}, {45, 64, {0, 4}},  {45, 1, {4, 9}},
                          {0, 8, {0, 9}},    {9000, 8, {0, 9}}, {20, 2056, {2, 7}}};

bool owned(Range ids, const Token& token) { return ids.contains(token.id == no_token ? 0 : token.id); }
int64_t position_row(const Token& token) { return std::min<int64_t>(token.position, positions - 1); }

TEST_P(KernelTest, AnEmbeddingIsItsScaledRowPlusItsPosition) {
  for (const auto [count, width, ids] : cases) {
    const std::vector<Token> tokens = random_tokens(count, vocabulary);
    const Matrix matrix = random(ids.size(), width), places = random(positions, width);
    Matrix expected(count, width);
    for (int64_t r = 0; r < count; ++r) {
      const Token& token = tokens[r];
      for (int64_t c = 0; owned(ids, token) && c < width; ++c) {
        const double word = token.id == no_token ? 0 : scale * matrix(token.id - ids.begin, c);
        expected(r, c) = mask(some_dropout(), token, c) * (word + places(position_row(token), c));
      }
    }
    const Tensor out = blank(count, width);
    kernels().run(Embed{put(tokens), ids, put(matrix), scale, put_fp32(places), some_dropout(), out});
    EXPECT_TRUE(matches(out, expected)) << width;
  }
}

TEST_P(KernelTest, AnEmbeddingMayHaveTokenTypesAndNoPositions) {
  constexpr int64_t width = 40;
  const std::vector<Token> tokens{{.id = 3, .type = 1}, {.id = 0, .position = 1}, {.id = 3, .type = 5}};
  const Matrix matrix = random(vocabulary, width), types = random(2, width), d_out = random(3, width);
  Matrix expected(3, width), d_types(2, width);
  const Embed call{put(tokens), {0, vocabulary}, put(matrix), 1, {}, {}, blank(3, width), put_fp32(types)};
  const EmbedGradient backward{
      call.tokens, EmbedGradient::Key::type, put(std::vector{1, 0, 2}), call.ids, 1, {},
      put(d_out),  put_fp32(d_types)};
  kernels().run(call);
  kernels().run(backward);
  for (int64_t r = 0; r < 3; ++r) {
    for (int64_t c = 0; c < width; ++c) {
      expected(r, c) = matrix(tokens[r].id, c) + types(r == 1 ? 0 : 1, c);
      d_types(r == 1 ? 0 : 1, c) += d_out(r, c);
    }
  }
  EXPECT_TRUE(matches(call.out, expected));
  EXPECT_TRUE(matches(backward.d_matrix, d_types));
}

TEST_P(KernelTest, RotaryPositionsTurnEachHeadsTwoHalves) {
  constexpr int64_t heads = 3, count = 20;
  for (const int64_t half : {1, 5, 32}) {
    for (const bool back : {false, true}) {
      const std::vector<Token> tokens = random_tokens(count, vocabulary);
      const Matrix x = random(count, heads * 2 * half), angles = random(positions, half);
      Matrix table(positions, 2 * half), expected = x;
      for (int64_t i = 0; i < positions * half; ++i) {
        table(i / half, i % half) = std::sin(angles.values[i]);
        table(i / half, half + i % half) = std::cos(angles.values[i]);
      }
      for (int64_t r = 0; r < count; ++r) {
        for (int64_t i = 0; i < heads * half; ++i) {
          const int64_t c = i / half * 2 * half + i % half;
          const double angle = angles(position_row(tokens[r]), i % half);
          const std::complex turned =
              std::complex(x(r, c), x(r, c + half)) * std::polar(1.0, back ? -angle : angle);
          expected(r, c) = turned.real();
          expected(r, c + half) = turned.imag();
        }
      }
      const Rotate call{put(x, 8), put(tokens), put_fp32(table), back};
      kernels().run(call);
      EXPECT_TRUE(matches(call.x, expected)) << half;
    }
  }
}

TEST_P(KernelTest, AnEmbeddingsGradientIsSummedOverEqualTokens) {
  for (const auto [count, width, ids] : cases) {
    for (const auto key : {EmbedGradient::Key::id, EmbedGradient::Key::position}) {
      const bool by_id = key == EmbedGradient::Key::id;
      const std::vector<Token> tokens = random_tokens(count, vocabulary);
      std::vector<int32_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {},
                               [&](int32_t r) { return by_id ? tokens[r].id : tokens[r].position; });

      const Matrix d_out = random(count, width);
      Matrix expected = random(by_id ? ids.size() : positions, width);
      const Tensor d_matrix = put_fp32(expected);
      for (int64_t r = 0; r < count; ++r) {
        const Token& token = tokens[r];
        if (!owned(ids, token) || (by_id && token.id == no_token)) continue;
        for (int64_t c = 0; c < width; ++c) {
          expected(by_id ? token.id - ids.begin : position_row(token), c) +=
              scale * mask(some_dropout(), token, c) * d_out(r, c);
        }
      }
      kernels().run(
          EmbedGradient{put(tokens), key, put(order), ids, scale, some_dropout(), put(d_out), d_matrix});
      EXPECT_TRUE(matches(d_matrix, expected)) << width << (by_id ? " by id" : " by position");
    }
  }
}

}  // namespace
}  // namespace heddle
