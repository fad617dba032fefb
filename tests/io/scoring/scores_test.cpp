#include <cmath>

#include "io/scoring/accuracy.hpp"
#include "io/scoring/bleu.hpp"
#include "io/scoring/chrf.hpp"
#include "parallel/core/messages.hpp"
#include "tests/support/property.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using References = std::vector<Lines>;

constexpr double rounding = 1e-10;

double bleu(const Lines& hypotheses, const Lines& reference, BleuSettings settings = {}) {
  return corpus_bleu(hypotheses, {&reference, 1}, settings).score;
}

double chrf(const Lines& hypotheses, const Lines& reference, bool lowercase = false) {
  return corpus_chrf(hypotheses, {&reference, 1}, lowercase);
}

TEST(Bleu, IsTheGeometricMeanOfPrecisionsPooledOverTheCorpus) {
  EXPECT_NEAR(bleu({"a b c d x", "e f"}, {"a b c d e", "e f"}),
              100 * std::pow(6. / 7 * 4 / 5 * 2 / 3 * 1 / 2, 0.25), rounding);
}

TEST(Bleu, PenalisesBrevity) {
  EXPECT_NEAR(bleu({"a b c d"}, {"a b c d e f"}), 100 * std::exp(1 - 6. / 4), rounding);
}

TEST(Bleu, ClipsCountsAsInThePapersExample) {
  const References references = {{"the cat is on the mat"}, {"there is a cat on the mat"}};
  EXPECT_NEAR(corpus_bleu({"the the the the the the the"}, references).precisions[0], 100. * 2 / 7, rounding);
}

TEST(Bleu, TakesTheNearestReferenceLengthAndOfTwoTheShorter) {
  EXPECT_EQ(corpus_bleu({"a b c d"}, References{{"a b c d e"}, {"a"}, {"a b c"}}).reference_length, 3);
}

TEST(Bleu, HalvesTheCreditForEachOrderWithoutAMatch) {
  EXPECT_NEAR(bleu({"a b x d"}, {"a b c d"}), 100 * std::pow(3. / 4 * 1 / 3 * 0.5 / 2 * 0.25 / 1, 0.25),
              rounding);
}

TEST(Bleu, IsZeroWithoutAMatchOrAFourGram) {
  EXPECT_EQ(bleu({"w x y z"}, {"a b c d"}), 0);
  EXPECT_EQ(bleu({"a b c"}, {"a b c"}), 0);
  EXPECT_EQ(bleu({""}, {"a b c d"}), 0);
}

TEST(Bleu, LowersCaseAsPythonDoes) {
  EXPECT_EQ(bleu({"ΟΔΟΣ İ ẞ A"}, {"οδος i\u0307 ß a"}, {.lowercase = true}), 100);
  EXPECT_EQ(bleu({"ΟΔΟΣ İ ẞ A"}, {"οδος i\u0307 ß a"}), 0);
}

TEST(Bleu, SignsItsSettings) {
  EXPECT_EQ(bleu_signature(2, {Tokenizer::characters, true}), "nrefs:2|case:lc|eff:no|tok:char|smooth:exp");
}

TEST(Chrf, WeighsRecallTwiceOverTheOrdersThatBothSidesHave) {
  const double recall = (2. / 3 + 1. / 2) / 2;
  EXPECT_NEAR(chrf({"ab"}, {"abc"}), 100 * 5 * recall / (4 + recall), rounding);
}

TEST(Chrf, IgnoresWhiteSpaceAndIfAskedCase) { EXPECT_EQ(chrf({"A b\u00A0c"}, {"abc"}, true), 100); }

TEST(Chrf, TakesTheBestReferenceOfEachLine) {
  EXPECT_EQ(corpus_chrf({"abc", "def"}, References{{"abc", "x"}, {"y", "def"}}), 100);
}

TEST(Chrf, IsZeroWithoutAMatch) {
  EXPECT_EQ(chrf({"x"}, {"y"}), 0);
  EXPECT_EQ(chrf({""}, {""}), 0);
}

TEST(MacroF1, IsTheMeanOverTheClassesThatArePredictedOrTrue) {
  const auto f1 = [](double precision, double recall) {
    return 2 * precision * recall / (precision + recall);
  };
  // Class 2 is never predicted, 5 is never true, and 3 and 4 do not occur.
  const auto [accuracy, macro_f1] =
      class_scores(std::vector{0, 0, 1, 0, 1, 5, 1}, std::vector{0, 0, 0, 1, 1, 0, 2});
  EXPECT_NEAR(accuracy, 3. / 7, rounding);
  EXPECT_NEAR(macro_f1, (f1(2. / 3, 2. / 4) + f1(1. / 3, 1. / 2) + 0 + 0) / 4, rounding);
  EXPECT_EQ(class_scores(std::vector{1, 1}, std::vector{1, 1}).macro_f1, 1);
  EXPECT_EQ(class_scores(std::vector{0, 0}, std::vector{1, 1}).macro_f1, 0);
}

TEST(Scores, RefuseReferencesOfAnotherLength) {
  EXPECT_THAT([] { bleu({"a", "b"}, {"a"}); }, Refuses<Error>("2 hypotheses against 1"));
  EXPECT_THAT([] { corpus_chrf({"a"}, {}); }, Refuses<Error>("no reference"));
}

RC_GTEST_PROP(Scores, AreFullForTheReferenceAndNeverMore, ()) {
  const Lines fragments = {"a", "b", " ", " ", ".", "1", "-", "한"};
  const Lines reference = {"w x y z " + any_text_of(fragments), any_text_of(fragments)};
  const Lines other = {any_text_of(fragments), any_text_of(fragments)};
  for (const double full : {bleu(reference, reference), chrf(reference, reference)}) RC_ASSERT(full == 100);
  for (const double score : {bleu(other, reference), chrf(other, reference)}) {
    RC_ASSERT(score >= 0 && score <= 100);
  }
}

}  // namespace
}  // namespace heddle
