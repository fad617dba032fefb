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
