/// Untidy text through the commands that use a model. prepare_test.cpp has it through `prepare`.
#include "io/text/unicode.hpp"
#include "tests/support/saved_text.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

TEST(UntidyText, IsTranslatedAndScoredAsTheCleanTextWithItsBlankLinesAtTheEnd) {
  const SmallRun small;
  small.train("run", {"--train.steps", "1"});
  const auto results = [&](const std::string& text, const Words& options = {}) {
    const std::string file = small.folder().write("text", text);
    const Words model = Words{small.path("run"), "--device", "cpu", "--threads", "1"} + options;
    return lines_of(output_of(Words{"translate"} + model + Words{"--extra-length", "3"}, text) +
                    output_of(Words{"score"} + model + Words{"--src", file, "--tgt", file}));
  };
  const std::string clean = "bä di\nku\n\n";
  const Words expected = results(clean);
  ASSERT_EQ(expected.size(), 3 + 3);
  EXPECT_EQ(results("\uFEFFba\u0308\tdi\r\nku\r\n\r\n"), expected);
  EXPECT_EQ(results(in_encoding(clean, "utf-16")), expected);
  EXPECT_EQ(results(gzip("bä d") + gzip("i\nku\n\n")), expected);
  EXPECT_EQ(results("b\xE4 di\nku\n\n", {"--encoding", "latin1"}), expected);

  const std::string bad = small.folder().write("bad", "ba\nb\xE4\n");
  EXPECT_THAT(run_heddle({"score", small.path("run"), "--src", bad, "--tgt", bad}),
              Exits(2, bad + ":2:", "--encoding"));
}

TEST(UntidyText, GivesTheSameBleuInValidationAsTranslateThenBleu) {
  const SmallRun small;
  std::string overlong;
  for (int i = 0; i < 260; ++i) overlong += "ba ";
  const auto [sources, targets] = mirrored_text(10, 2);
  small.folder().write("valid.src", "\nba\tdi\r\nku\nbä\n" + overlong + "\n" + sources);
  small.folder().write("valid.tgt", "BA DI\n DI\u00A0BA \r\n\nBA\u0308 <unk>\nBA BA BA\n" + targets);
  small.prepare("data", 200, {"--vocab-size", "331", "--force"});
  const nlohmann::json last = small
                                  .train("run", {"--train.steps", "30", "--train.learning-rate", "0.01",
                                                 "--valid.bleu", "true", "--valid.beam", "1"})
                                  .back();

  const Outcome translated = run_heddle({"translate", small.path("run"), "--device", "cpu", "--threads", "1",
                                         "--beam", "1", "--input", small.path("valid.src")});
  ASSERT_THAT(translated, Exits(0, ":5: longer than"));
  const std::string in_nfc = small.folder().write("nfc", composed(contents(small.path("valid.tgt"))));
  const auto expected =
      nlohmann::json::parse(output_of({"bleu", "-", "--ref", in_nfc, "--json"}, translated.out));
  EXPECT_GT(expected["bleu"], 0);
  EXPECT_EQ(last.at("valid_bleu"), expected["bleu"]);
  EXPECT_EQ(last.at("valid_chrf"), expected["chrf"]);
}

}  // namespace
}  // namespace heddle
