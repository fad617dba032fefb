/// Where a report finds the lines for BLEU by length and for its test. tests/oracles checks the numbers.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

struct BleuReport : Test {
  /// The page, if the report says what is expected.
  std::string page(const Words& arguments,
                   const Matcher<std::string>& messages = Not(HasSubstr("warning"))) const {
    const Outcome outcome = run_heddle(Words{"report", "--out", small.path("page.html")} + arguments);
    EXPECT_THAT(outcome, Exits(0));
    EXPECT_THAT(outcome.err, messages);
    return contents(small.path("page.html"));
  }

  const SmallRun small;
  const Words with_bleu{"--valid.bleu", "--valid.beam=1", "--train.steps=2"};
  const Matcher<std::string> has_lengths = HasSubstr("BLEU by source length");
};

TEST_F(BleuReport, TakesTheValidationSetFromTheRunOrElseFromItsDataset) {
  small.train("run", with_bleu);
  const std::string whole = page({small.path("run")});
  EXPECT_THAT(whole, AllOf(has_lengths, HasSubstr("23 validation lines"), Not(HasSubstr("bootstrap"))));
  fs::rename(small.path("data"), small.path("away"));
  EXPECT_EQ(page({small.path("run")}), whole);
  small.folder().write("run/validation/pairs.json", "[{");
  EXPECT_THAT(page({small.path("run")}, HasSubstr("has no BLEU by length")),
              AllOf(Not(has_lengths), HasSubstr("<h3><bdi")));
  fs::rename(small.path("away"), small.path("data"));
  EXPECT_EQ(page({small.path("run")}), whole);
}

TEST_F(BleuReport, TranslatesForRunsWithoutBleuIfAsked) {
  small.train("one", with_bleu + Words{"--valid.tokenize=char"});
  small.train("other", until_step(2) + Words{"--valid.tokenize=char", "--valid.beam=2"});
  const Words both{small.path("one"), small.path("other")};
  EXPECT_THAT(page(both), AllOf(Not(HasSubstr("bootstrap")), ContainsRegex("no scored translations.*other")));
  EXPECT_THAT(page(both + Words{"--translate", "--threads=1"}),
              AllOf(has_lengths, HasSubstr("bootstrap"), HasSubstr("(step 2, beam 1)"),
                    HasSubstr("(model.h5, beam 2)")));
}

TEST_F(BleuReport, TestsNoScoresOfDifferentTokenisers) {
  small.train("one", with_bleu);
  small.train("other", with_bleu + Words{"--valid.tokenize=char"});
  EXPECT_THAT(
      page({small.path("one"), small.path("other")}),
      AllOf(HasSubstr("BLEU (13a) on the"), HasSubstr("BLEU (char) on the"), Not(HasSubstr("bootstrap"))));
}

TEST_F(BleuReport, ComparesRunsWithAndWithoutAPrefix) {
  small.train("one", with_bleu);
  fs::remove_all(small.path("data"));
  small.prepare("data", 200, {"--vocab-size=331", "--prefix", "turn this round:"});
  small.train("other", with_bleu);
  EXPECT_THAT(page({small.path("one"), small.path("other")}), HasSubstr("95% interval"));
}

TEST_F(BleuReport, TestsNoDifferenceOnAFewLines) {
  fs::remove_all(small.path("data"));
  small.folder().write("valid.src", "ba du\n");
  small.folder().write("valid.tgt", "DU BA\n");
  small.prepare("data", 200, {"--vocab-size=331"});
  for (const char* name : {"one", "other"}) small.train(name, with_bleu);
  EXPECT_THAT(page({small.path("one"), small.path("other")}),
              AllOf(has_lengths, HasSubstr("at least 20 lines"), Not(HasSubstr("95% interval"))));
}

TEST_F(BleuReport, LeavesOutTranslationsOfOtherLines) {
  small.train("run", with_bleu);
  small.folder().write("run/validation/step-2.txt", contents(small.path("valid.tgt")));
  EXPECT_THAT(page({small.path("run")}, HasSubstr("do not give the BLEU in its log")), Not(has_lengths));
}

}  // namespace
}  // namespace heddle
