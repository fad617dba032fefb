#include "model/inference/beam.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

namespace heddle {
namespace {

using enum TokenKind;
using testing::ElementsAre;

/// For each prefix, the probabilities of EOS, of a blank (token 0) and of tokens 1 and 2.
using Probabilities = std::map<std::vector<int32_t>, std::array<double, 4>>;

std::vector<Hypothesis> search(Beam beam, const Probabilities& probabilities,
                               std::array<double, 4> otherwise = {0.97, 0.01, 0.01, 0.01}) {
  while (!beam.live().empty()) {
    std::vector<Continuation> continuations;
    for (int64_t parent = 0; parent < std::ssize(beam.live()); ++parent) {
      const auto known = probabilities.find(beam.live()[parent].tokens);
      const std::array<double, 4>& p = known == probabilities.end() ? otherwise : known->second;
      for (int32_t i = 0; i < 4; ++i) {
        continuations.push_back({parent, i == 0 ? eos : i == 1 ? blank : visible, i - 1, std::log(p[i])});
      }
    }
    beam.advance(continuations);
  }
  return beam.finished();
}

const Probabilities garden_path = {{{}, {0.01, 0.01, 0.58, 0.4}}, {{1}, {0.3, 0.01, 0.35, 0.34}}};

TEST(Beam, OfOneIsGreedyAndAWiderOneFindsWhatThatMisses) {
  EXPECT_THAT(search({1, {0.6}, 9}, garden_path).front().tokens, ElementsAre(1, 1));
  EXPECT_THAT(search({2, {0.6}, 9}, garden_path).front().tokens, ElementsAre(2));
}

TEST(Beam, NamesTheParentOfEachLiveHypothesis) {
  Beam beam(2, {}, 9);
  beam.advance({{0, visible, 7, -1}, {0, visible, 8, -2}});
  beam.advance({{0, visible, 5, -9}, {1, visible, 6, -1}});
  ASSERT_EQ(beam.live().size(), 2U);
  EXPECT_THAT(beam.live()[0].tokens, ElementsAre(8, 6));
  EXPECT_EQ(beam.live()[0].parent, 1);
  EXPECT_EQ(beam.live()[1].parent, 0);
}

TEST(Beam, ScoresHaveThePapersLengthPenalty) {
  const Hypothesis best = search({2, {0.6}, 9}, garden_path).front();
  EXPECT_DOUBLE_EQ(best.log_probability, std::log(0.4) + std::log(0.97));
  EXPECT_DOUBLE_EQ(best.score, best.log_probability / std::pow((5 + 2) / 6.0, 0.6));
  EXPECT_THAT(search({3, {5}, 9}, garden_path).front().tokens, ElementsAre(1, 1));
}

TEST(Beam, NeverEndsBlankEvenIfTheModelWantsNothingElse) {
  for (const int64_t longest : {1, 3}) {
    const std::vector<Hypothesis> found = search({1, {0.6}, longest}, {}, {0.6, 0.37, 0.02, 0.01});
    ASSERT_EQ(found.size(), 1U);
    EXPECT_EQ(found.front().tokens.back(), 1);
  }
}

TEST(Beam, EndsAllHypothesesAtTheLengthLimit) {
  const std::vector<Hypothesis> found = search({2, {0.6}, 4}, {}, {1e-9, 0.1, 0.5, 0.4});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(found.front().tokens, ElementsAre(1, 1, 1, 1));
}

TEST(Beam, KeepsTheBestOfTheHypothesesThatHaveOneText) {
  const auto length = [](const Hypothesis& ended) { return std::to_string(ended.tokens.size()); };
  const std::vector<Hypothesis> found = search({2, {0.6}, 9, {}, length}, garden_path);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(found[0].tokens, ElementsAre(2));
  EXPECT_THAT(found[1].tokens, ElementsAre(1, 1));
}

TEST(Beam, WithNoOffsetAndAPenaltyOfOneAScoreIsTheMeanOverTheTokens) {
  const Hypothesis best = search({1, {1, 0}, 9}, garden_path).front();
  EXPECT_DOUBLE_EQ(best.score, std::log(0.58 * 0.35 * 0.97) / 3);
}

TEST(Beam, GoesOnWhileALiveHypothesisLeadsUnderTheGivenOffset) {
  // {1} and {1, 1} have ended with means of -0.60 and -0.57 when {1, 1, 1} has -0.56.
  const Probabilities probabilities = {{{}, {0.001, 0.001, 0.997, 0.001}},
                                       {{1}, {0.3, 0.001, 0.698, 0.001}},
                                       {{1, 1}, {0.26, 0.22, 0.27, 0.25}}};
  EXPECT_THAT(search({2, {1, 0}, 9}, probabilities).front().tokens, ElementsAre(1, 1, 1));
  EXPECT_THAT(search({2, {1, 5}, 9}, probabilities).front().tokens, ElementsAre(1));
}

}  // namespace
}  // namespace heddle
