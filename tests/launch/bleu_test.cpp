#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/support/program.hpp"

namespace heddle {
namespace {

using testing::HasSubstr;

class BleuCommand : public testing::Test {
 protected:
  Words ref(const std::string& name, const std::string& text) const {
    return {"--ref", scratch_.write(name, text)};
  }

  static Outcome bleu(const std::string& hypotheses, const Words& options) {
    return run(program() + Words{"bleu", "-"} + options, hypotheses);
  }

  static nlohmann::json scores(const std::string& hypotheses, const Words& options) {
    return nlohmann::json::parse(output_of(Words{"bleu", "-", "--json"} + options, hypotheses));
  }

  Scratch scratch_;
};

TEST_F(BleuCommand, PrintsBothScoresAndTheSignatureAsJson) {
  const nlohmann::json result = scores("a b c d\n", ref("ref", "a b c d e\n"));
  const double recall = (4. / 5 + 3. / 4 + 2. / 3 + 1. / 2) / 4;
  EXPECT_NEAR(result["bleu"], 100 * std::exp(1 - 5. / 4), 1e-10);
  EXPECT_NEAR(result["chrf"], 100 * 5 * recall / (4 + recall), 1e-10);
  EXPECT_EQ(result["signature"], "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp");
}

TEST_F(BleuCommand, PrintsAReadableReportByDefault) {
  const Words file = {"bleu", scratch_.write("hyp", "a b c d\n")};
  EXPECT_THAT(output_of(file + ref("ref", "a b c d e\n")), testing::StartsWith("BLEU 77.88"));
}

TEST_F(BleuCommand, AppliesEveryOption) {
  const Words options = {"--tokenize", "char", "--lowercase", "--encoding", "latin1"};
  const nlohmann::json result =
      scores("M\xC4RZ\n", ref("one", "Mai\n") + ref("two", "m\xE4rz\r\n") + options);
  EXPECT_EQ(result["bleu"], 100);
  EXPECT_EQ(result["chrf"], 100);
  EXPECT_EQ(result["signature"], "nrefs:2|case:lc|eff:no|tok:char|smooth:exp");
}

TEST_F(BleuCommand, PicksTheTokeniserByTheReferencesScript) {
  const Words chinese = ref("zh", "小猫看见了船\n");
  const nlohmann::json result = scores("小猫看见了\n", chinese);
  EXPECT_NEAR(result["bleu"], 100 * std::exp(1 - 6. / 5), 1e-10);
  EXPECT_THAT(result["signature"], HasSubstr("|tok:zh|"));
  EXPECT_THAT(scores("a cat\n", ref("ja", "猫が見た\n"))["signature"], HasSubstr("|tok:char|"));
  EXPECT_THAT(scores("猫が見た\n", ref("en", "a cat\n"))["signature"], HasSubstr("|tok:13a|"));
  EXPECT_EQ(scores("小猫看见了\n", chinese + Words{"--tokenize", "13a"})["bleu"], 0);
}

TEST_F(BleuCommand, DoesNotNormaliseButWarnsIfTheFormsDiffer) {
  const Outcome outcome = bleu("ä\n", ref("test.de", "a\u0308\n"));
  EXPECT_THAT(outcome, Exits(0, "test.de is not all in Unicode's NFC"));
  EXPECT_THAT(outcome.out, HasSubstr("chrF 0.00"));
}

TEST_F(BleuCommand, RefusesFilesOfDifferentLengthsWithBothCounts) {
  EXPECT_THAT(bleu("a\nb\n", ref("test.de", "a\nb\n\n")),
              Exits(2, "standard input has 2 lines", "test.de has 3"));
}

TEST_F(BleuCommand, RefusesBadInputAndUsage) {
  EXPECT_THAT(bleu("", ref("ref", "")), Exits(2, "nothing to score"));
  EXPECT_THAT(bleu("a\n\xE4\n", ref("ref", "a\nb\n")), Exits(2, "standard input:2: not valid UTF-8"));
  EXPECT_THAT(bleu("a\n", {}), Exits(2, "--ref is required"));
  EXPECT_THAT(bleu("a\n", ref("ref", "a\n") + Words{"--tokenize", "spm"}), Exits(2, "13a|none|char|zh|intl"));
}

TEST_F(BleuCommand, HasHelpWithAnExample) {
  EXPECT_THAT(output_of({"bleu", "--help"}), HasSubstr("Example:"));
}

}  // namespace
}  // namespace heddle
