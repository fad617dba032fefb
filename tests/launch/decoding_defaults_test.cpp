/// What a model records of its training pairs makes decoding right with no flag.
#include "io/models/stored_model.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

std::string as_lines(const Words& lines) { return fmt::format("{}\n", fmt::join(lines, "\n")); }

class DecodingDefaults : public testing::Test {
 protected:
  std::string pairs(const std::string& name, const Words& sources, const Words& targets,
                    const Words& flags) const {
    output_of(Words{"prepare", "--train-src", small.folder().write("s", as_lines(sources)), "--train-tgt",
                    small.folder().write("t", as_lines(targets)), "--out", small.path(name)} +
              flags);
    return small.path(name);
  }

  /// A run that knows its few examples by heart.
  std::string trained(const std::string& name, const Words& flags, int steps = 150) const {
    const Words small_model{"--threads=1",
                            "--device=cpu",
                            "--model.layers=1",
                            "--model.d-model=48",
                            "--model.heads=4",
                            "--model.d-ff=64",
                            "--model.dropout=0",
                            "--train.precision=fp32",
                            "--train.warmup=20",
                            "--train.learning-rate=0.01",
                            "--train.label-smoothing=0"};
    output_of(Words{"train", "--out", small.path(name)} + small_model + until_step(steps) + flags);
    return small.path(name);
  }

  Words scoring(const std::string& model) const {
    return {"score", model, "--src", "-", "--tgt", small.folder().write("one", "BA\n")};
  }

  SmallRun small;
  const Words english{"The cat sleeps.", "A dog runs.", "Mr. Li sings."};
  const Words same_vocabulary{"--vocab", small.path("data")};
};

TEST_F(DecodingDefaults, OnePrefixIsAppliedByItselfAndNeverTwice) {
  const std::string model =
      trained("run", {"--data", small.prepare("p", 50, same_vocabulary + Words{"--prefix", "mu ta:"})}, 2);
  const std::string expected = output_of(scoring(model) + Words{"--no-prefix"}, "mu ta: ba\n");
  EXPECT_NE(output_of(scoring(model) + Words{"--no-prefix"}, "ba\n"), expected);
  output_of({"average", model, "--out", small.path("mean.h5")});
  output_of({"export", model, "--out", small.path("hf")});
  output_of({"import", small.path("hf"), "--out", small.path("back.h5")});
  for (const std::string& stored :
       {model, model + "/checkpoints/step-2", small.path("mean.h5"), small.path("back.h5")})
    EXPECT_EQ(output_of(scoring(stored), "ba\n"), expected) << stored;
  EXPECT_EQ(output_of(scoring(model), "mu ta: ba\n"), expected);
  EXPECT_EQ(output_of(scoring(model) + Words{"--prefix", "mu ta: "}, "mu ta: ba\n"), expected);
  const Words translate{"translate", model, "--n-best", "1", "--extra-length", "1"};
  EXPECT_EQ(output_of(translate, "ba\n"), output_of(translate + Words{"--no-prefix"}, "mu ta: ba\n"));
  EXPECT_THAT(run(program() + translate + Words{"--prefix", "mu ti:"}), Exits(2, "trained with 'mu ta:'"));
  EXPECT_EQ(nlohmann::json::parse(contents(small.path("hf/config.json")))["prefix"], "mu ta: ");
}

TEST_F(DecodingDefaults, PrepareAddsNoPrefixToASourceThatHasIt) {
  const Words flags = same_vocabulary + Words{"--prefix", "mu ta:"};
  pairs("typed", {"mu ta: ba", "di"}, {"BA", "DI"}, flags);
  pairs("plain", {"ba", "di"}, {"BA", "DI"}, flags);
  EXPECT_EQ(small.facts("typed")["fingerprint"], small.facts("plain")["fingerprint"]);
}

TEST_F(DecodingDefaults, APrefixIsNotCutOutOfAWordThatBeginsWithIt) {
  const std::string model =
      trained("run", {"--data", small.prepare("p", 50, same_vocabulary + Words{"--prefix", "번역"})}, 1);
  EXPECT_EQ(output_of(scoring(model), "번역가는\n"),
            output_of(scoring(model) + Words{"--no-prefix"}, "번역 번역가는\n"));
}

TEST_F(DecodingDefaults, OfSeveralPrefixesTheUserChooses) {
  const std::string model = trained(
      "run",
      {"--data", small.prepare("a", 50, same_vocabulary + Words{"--prefix", "mu:"}), "--data",
       small.prepare("b", 50, same_vocabulary + Words{"--prefix", "ta:"}), "--valid.bleu", "--valid.beam=1"},
      1);
  EXPECT_THAT(run(program() + scoring(model), "ba\n"), Exits(2, "several prefixes", "'mu:'", "'ta:'"));
  EXPECT_THAT(run(program() + Words{"translate", model}, "mu: ba\n\nba\n"), Exits(2, "line 3", "--prefix"));
  EXPECT_EQ(output_of(scoring(model) + Words{"--prefix", "ta:"}, "ba\n"),
            output_of(scoring(model), "ta: ba\n"));
}

TEST_F(DecodingDefaults, TheLengthLimitFollowsTheTargetsAndFallsBetweenCharacters) {
  const Words thai{"กขคงจฉชซญฎฏฐฑฒณดตถทธนบปผฝพฟภมยรล", "วศษสหฬอฮกคจชญฏฑณตทนปฝฟมรวษหอขงฉซ"};
  const std::string model =
      trained("run", {"--data", pairs("thai", {"ba", "ki"}, thai, same_vocabulary)}, 300);
  EXPECT_EQ(lines_of(output_of({"translate", model}, "ba\nki\n")), thai);
  for (const char* extra : {"9", "10", "11"}) {
    const Outcome cut = run(program() + Words{"translate", model, "--extra-length", extra}, "\nba\n");
    EXPECT_THAT(cut, Exits(0, ":2: its translation has reached the length limit"));
    EXPECT_THAT(thai.front(), testing::StartsWith(lines_of(cut.out).at(1)));
  }
}

TEST_F(DecodingDefaults, ALongLineIsTranslatedSentenceBySentenceBehindItsTag) {
  const Words german{"Die Katze schläft.", "Ein Hund rennt.", "Herr Li singt."};
  const Words chinese{"猫在睡觉。", "狗在跑。", "李先生唱歌。"};
  Words sources;
  for (const std::string tag : {"<2de> ", "[zh] "}) {
    for (const std::string& sentence : english) sources.push_back(tag + sentence);
  }
  const std::string model = trained("run", {"--data", pairs("both", sources, german + chinese,
                                                            {"--vocab-size", "400", "--reserve", "<2de>"})});
  const std::string all = "The cat sleeps. Mr. Li sings. A dog runs.\n";
  EXPECT_THAT(
      lines_of(output_of({"translate", model}, "<2de> " + all + "[zh] " + all)),
      ElementsAre("Die Katze schläft. Herr Li singt. Ein Hund rennt.", "猫在睡觉。李先生唱歌。狗在跑。"));
  EXPECT_LT(output_of({"translate", model, "--no-split"}, "<2de> " + all).size(), all.size());
}

TEST_F(DecodingDefaults, NoTokenGoesPastTheLearnedPositions) {
  const Words learned{"--model.positions", "learned", "--model.max-positions", "6"};
  const std::string model = trained(
      "run",
      Words{"--data", pairs("short", {"ba di ku", "mi ru ta"}, {"BA", "BA"}, {"--vocab-size", "400"})} +
          learned,
      1);
  const std::string line = "ba di ku mi ru ta ba di\n";
  const Outcome outcome = run(program() + Words{"translate", model}, line);
  EXPECT_THAT(outcome, Exits(0, "in 2 parts"));
  const Words parts = lines_of(output_of({"translate", model}, "ba di ku mi\nru ta ba di\n"));
  EXPECT_EQ(outcome.out, parts[0] + ' ' + parts[1] + '\n');
  EXPECT_THAT(run(program() + scoring(model), line), Exits(2, "line 1 has 9 tokens", "6 positions"));

  output_of(Words{"prepare", "--train-text", small.path("data.src"), "--context", "6", "--out",
                  small.path("text"), "--vocab", model});
  const std::string decoder = trained(
      "gpt", Words{"--data", small.path("text"), "--model.kind=decoder", "--train.batch-tokens=99"} + learned,
      1);
  EXPECT_THAT(run_heddle({"generate", decoder, "--context", "7"}), Exits(2, "only 6 positions"));
  // The first six pieces are one part, so what follows them has the same score after any.
  const auto s = numbers_in(output_of({"score", decoder, "--tgt", "-"},
                                      "ba ba ba ba ba ba di\nba ba ba ba ba ba ku mi\ndi\nku mi\n"));
  EXPECT_NEAR(s.at(0) - s.at(2), s.at(1) - s.at(3), 1e-3);
}

TEST_F(DecodingDefaults, AnNBestListHasEachTextOnce) {
  const std::string data = pairs("few", english, english, {"--vocab-size", "400"});
  const std::string model = trained("run", {"--data", data, "--data.split-pieces", "0.2"});
  Words texts;
  for (const std::string& row : lines_of(output_of({"translate", model, "--n-best", "4"}, english[0])))
    texts.push_back(row.substr(row.rfind('\t') + 1));
  EXPECT_EQ(std::set(texts.begin(), texts.end()).size(), 4U) << as_lines(texts);
  EXPECT_EQ(texts.front(), english[0]);
}

TEST_F(DecodingDefaults, ASearchEndsEvenWhereEveryTokenIsBanned) {
  small.train("run", until_step(2));
  const Words translate{"translate", small.path("run"), "--no-repeat-ngram-size=1", "--min-new-tokens=900",
                        "--max-new-tokens=450"};
  for (const char* search : {"--beam=2", "--sample"})
    EXPECT_THAT(run(program() + translate + Words{search}, "ba\n"), Exits(0, "length limit")) << search;
}

TEST_F(DecodingDefaults, APromptThatEndsInASpaceIsFollowedByAWord) {
  output_of(Words{"prepare", "--train-text", small.folder().write("t", "mi baz\nmi baz\nmi baz\nmi ba ku\n"),
                  "--out", small.path("text")} +
            same_vocabulary);
  const Words generate{"generate",
                       trained("gpt", {"--data", small.path("text"), "--model.kind=decoder"}, 60)};
  EXPECT_THAT(lines_of(output_of(generate, "mi ba\nmi ba \nmi  ba \t\n")),
              ElementsAre("mi baz", "mi ba ku", "mi  ba \tku"));
  EXPECT_EQ(output_of(generate + Words{"--only-new", "--seed", "1"}, "mi ba \n"), "ku\n");
  EXPECT_EQ(output_of(generate + Words{"--max-new-tokens", "0"}, "mi ba \n"), "mi ba \n");
}

TEST_F(DecodingDefaults, ADecoderWritesTheLineEndsAndIndentationThatItLearned) {
  const std::string code = "if a:\n    f()\n\tg()";
  output_of({"prepare", "--train-text",
             small.folder().write("code.jsonl", nlohmann::json{{"text", code}}.dump()), "--vocab-size", "300",
             "--out", small.path("code")});
  const Words generate{"generate",
                       trained("gpt", {"--data", small.path("code"), "--model.kind=decoder"}, 60)};
  EXPECT_EQ(output_of(generate, "if a\n"), code + '\n');
  const std::string result = nlohmann::json{{"text", code}}.dump();
  EXPECT_THAT(lines_of(output_of(generate + Words{"--jsonl"}, R"("if a:\n  ")"
                                                              "\n"
                                                              R"({"prompt": "if "})")),
              ElementsAre(result, result));
  EXPECT_THAT(run(program() + generate + Words{"--jsonl"}, "if a\n"), Exits(2, "line 1"));
  EXPECT_EQ(output_of(generate + Words{"--prompt", "if a:\n    f"}), code + '\n');
  EXPECT_EQ(output_of(generate + Words{"--format", "jsonl"}, "if a\n"), result + '\n');
  EXPECT_EQ(output_of(generate + Words{"--format", "lines"}, "if a\n"), "if a:     f() \tg()\n");
  EXPECT_THAT(run_heddle(generate + Words{"--prompt", "if", "--input", small.path("code.jsonl")}),
              Exits(2, "either --prompt or --input"));
  EXPECT_THAT(run_heddle(generate + Words{"--prompt", "caf\xE9"}), Exits(2, "not valid UTF-8"));
  EXPECT_LT(
      std::stod(output_of({"score", small.path("gpt"), "--tgt", small.path("code.jsonl"), "--perplexity"})),
      1.1);
  pairs("spaced", {" ba  di "}, {"BA "}, {"--vocab", small.path("code")});
  pairs("plain", {"ba di"}, {"BA"}, {"--vocab", small.path("code")});
  EXPECT_EQ(small.facts("spaced")["fingerprint"], small.facts("plain")["fingerprint"]);
  pairs("answers", {" ba  di "}, {"BA "}, {"--vocab", small.path("gpt")});
  EXPECT_NE(small.facts("answers")["fingerprint"], small.facts("plain")["fingerprint"])
      << "a decoder's keep their spaces";
  EXPECT_EQ(StoredModel(small.path("gpt/model.h5")).header().format_version, 2);

  output_of({"prepare", "--train-text", small.path("valid.src"), "--vocab-size", "300", "--out",
             small.path("lines")});
  output_of({"prepare", "--train-text", small.path("code.jsonl"), "--vocab", small.path("lines"), "--out",
             small.path("more")});
  const std::string mixed = trained(
      "mixed", {"--data", small.path("lines"), "--data", small.path("more"), "--model.kind=decoder"}, 1);
  EXPECT_THAT(run_heddle({"generate", mixed, "--output", small.path("out"), "--resume"}),
              Exits(2, "--jsonl", "several lines"));
}

TEST_F(DecodingDefaults, ADecoderThatLearnedTabsButNoLineEndsWritesOneLine) {
  output_of({"prepare", "--train-text", small.folder().write("t", "ba\tdi\n"), "--vocab-size", "300", "--out",
             small.path("tabs")});
  const std::string model = trained("gpt", {"--data", small.path("tabs"), "--model.kind=decoder"}, 1);
  output_of({"generate", model, "--temperature", "50", "--output", small.path("out"), "--resume"},
            std::string(30, '\n'));
  EXPECT_EQ(std::ranges::count(contents(small.path("out")), '\n'), 30);
}

TEST_F(DecodingDefaults, ResumingIsRefusedWithAnotherInputModelOrSearch) {
  small.train("run", until_step(2) + Words{"--checkpoint.every", "1"});
  const auto translate = [&](const std::string& model, const std::string& input, const Words& more) {
    return run(
        program() +
            Words{"translate", small.path(model), "--extra-length", "1", "--output", small.path("out")} +
            more,
        input);
  };
  ASSERT_THAT(translate("run", "ba\ndi\nku\n", {}), Exits(0));
  const std::string begun = small.folder().write("out", lines_of(contents(small.path("out"))).front() + '\n');
  const std::string first = contents(begun);
  const Words resume{"--resume"};
  EXPECT_THAT(translate("run", "mi\ndi\nku\n", resume), Exits(2, "another input", "lines 1 to"));
  EXPECT_THAT(translate("run/checkpoints/step-1", "ba\ndi\nku\n", resume),
              Exits(2, "the model was of step 2"));
  EXPECT_THAT(translate("run", "ba\ndi\nku\n", resume + Words{"--beam", "2"}),
              Exits(2, "--beam was 4 and is now 2"));
  EXPECT_THAT(
      translate("run", "ba\ndi\nku\n", resume + Words{"--repetition-penalty=2", "--no-repeat-ngram-size=3"}),
      Exits(2, "--repetition-penalty was not given and is now 2", "--no-repeat-ngram-size was"));
  EXPECT_EQ(contents(begun), first);
  EXPECT_THAT(translate("run", "ba\ndi\nku\nmi\n", resume + Words{"--batch-tokens", "1"}),
              Exits(0, "after line 1"));
  EXPECT_EQ(contents(begun),
            output_of({"translate", small.path("run"), "--extra-length", "1"}, "ba\ndi\nku\nmi\n"));
  EXPECT_THAT(translate("run", "ba\ndi\nku\nta\nru\n", resume), Exits(2, "another input"));
}

TEST_F(DecodingDefaults, ScoreReadsAPipeLineByLineAndGivesThePerplexity) {
  const double nll = small.train("run", until_step(2)).back()["valid_nll"];
  const Words score{"score", small.path("run"), "--tgt", small.path("valid.tgt"), "--src"};
  EXPECT_NEAR(std::log(std::stod(output_of(score + Words{small.path("valid.src"), "--perplexity"}))), nll,
              1e-5);
  const Words talk{"bash", "-c", R"(coproc "$@"
    for line in ba di; do
      echo "$line" >&"${COPROC[1]}" && read -r -t 100 result <&"${COPROC[0]}" && echo "$result"
    done; eval "exec ${COPROC[1]}>&-"; wait $COPROC_PID)",
                   "bash"};
  const Outcome outcome = run(talk + program() + score + Words{"-"});
  EXPECT_EQ(numbers_in(outcome.out).size(), 2U);
  EXPECT_THAT(outcome.err, testing::HasSubstr("has 2 lines but"));
}

TEST_F(DecodingDefaults, AScoreThatIsNotFiniteFailsEveryCommand) {
  const Words overflowing{"--train.learning-rate", "1e30", "--checkpoint.every", "1",
                          "--checkpoint.keep",     "9"};
  const SmallRun text(SmallRun::Data::text);
  const std::string file = small.path("valid.src");
  for (const auto& [data, kind, commands] :
       {std::tuple(&std::as_const(small), "encoder-decoder",
                   std::vector<Words>{
                       {"translate"}, {"translate", "--sample"}, {"score", "--src", file, "--tgt", file}}),
        {&text,
         "decoder",
         {{"generate"}, {"score", "--tgt", file}, {"score", "--perplexity", "--tgt", file}}},
        {&text, "encoder", {{"fill"}, {"embed"}}}}) {
    ASSERT_THAT(run(program() + data->training(kind) + overflowing + Words{"--model.kind", kind}),
                Exits(1, "diverged"));
    for (const Words& command : commands) {
      const Outcome outcome = run(program() + command + Words{data->checkpoint(kind, 1)}, "ba <mask>\n");
      EXPECT_THAT(outcome, Exits(1, "not finite")) << command.front();
      EXPECT_EQ(outcome.out, "");
    }
  }
}

}  // namespace
}  // namespace heddle
