#include "model/inference/penalties.hpp"

#include <gmock/gmock.h>

#include <array>

namespace heddle {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Penalties, DivideAPositiveScoreAndMultiplyANegativeOneOnce) {
  const PenalizedTokens tokens({.repetition = 2}, std::array{-1, 7, 5, 7}, 1, 0);
  EXPECT_THAT(tokens.ids(), ElementsAre(5, 7));
  EXPECT_EQ(tokens.apply(7, -3, 0), -6);
  EXPECT_EQ(tokens.apply(7, -3, 11), 4 - 11) << "the logit was 8";
  EXPECT_EQ(tokens.apply(6, -3, 11), -3);
}

TEST(Penalties, BanEachTokenThatWouldRepeatAnNgram) {
  const auto banned = [](int64_t size) {
    return PenalizedTokens({.no_repeat_ngram = size}, std::array{1, 2, 3, 4, 2, 5, 1, 2}, 8, 0);
  };
  EXPECT_THAT(banned(1).ids(), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(banned(2).ids(), ElementsAre(3, 5));
  EXPECT_THAT(banned(3).ids(), ElementsAre(3));
  EXPECT_THAT(banned(4).ids(), IsEmpty());
  EXPECT_THAT(banned(9).ids(), IsEmpty());
  EXPECT_EQ(banned(2).apply(5, -1, 0), PenalizedTokens::banned_score);
}

TEST(Penalties, BanEosUntilThereAreEnoughNewTokens) {
  EXPECT_THAT(PenalizedTokens({.min_new_tokens = 2}, std::array{4, 5, 6}, 1, 9).ids(), ElementsAre(9));
  EXPECT_THAT(PenalizedTokens({.min_new_tokens = 2}, std::array{4, 5, 6}, 2, 9).ids(), IsEmpty());
}

}  // namespace
}  // namespace heddle
