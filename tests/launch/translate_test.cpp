/// `heddle translate` and `heddle score`, as a user runs them.
#include <regex>

#include "io/data/dataset.hpp"
#include "tests/support/saved_text.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

class Translate : public testing::Test {
 protected:
  /// A model that has learnt nothing picks any bytes, and seldom ends.
  Translate() { small.train("run", {"--train.steps", "1"}); }

  Words translating(const Words& more = {}) const {
    return Words{"translate", small.path("run"), "--threads", "1", "--extra-length", "6"} + more;
  }
  Words scoring(const std::string& sources, const std::string& targets) const {
    return {"score", small.path("run"),
            "--src", small.folder().write("src", sources),
            "--tgt", small.folder().write("tgt", targets)};
  }

  SmallRun small;
  std::string sentences = mirrored_text(12, 3).first;
};

TEST(Training, EndsInAModelThatTranslatesHeldOutSentences) {
  const SmallRun small;
  const std::string data = small.prepare("large", 6000, {"--vocab-size", "400"});
  output_of({"train",
             "--data",
             data,
             "--out",
             small.path("run"),
             "--threads",
             "1",
             "--device",
             "cpu",
             "--model.layers",
             "1",
             "--model.d-model",
             "64",
             "--model.heads",
             "4",
             "--model.d-ff",
             "64",
             "--model.dropout",
             "0",
             "--train.steps",
             "700",
             "--train.batch-tokens",
             "400",
             "--train.warmup",
             "100",
             "--train.learning-rate",
             "0.006",
             "--checkpoint.every",
             "50",
             "--checkpoint.average",
             "4"});
  const std::string output =
      output_of({"translate", small.path("run"), "--threads", "1", "--input", small.path("valid.src")});
  EXPECT_GT(nlohmann::json::parse(
                output_of({"bleu", "-", "--ref", small.path("valid.tgt"), "--json"}, output))["bleu"],
            90)
      << output;
}

TEST_F(Translate, GivesOneLineOfValidTextForEachLineAndNoneEmptyButForBlankOnes) {
  const std::string output = output_of(translating(),
                                       "\xEF\xBB\xBF"
                                       "ba\r\n\r\n \t\r\nda\rki\u2028 </s> 한국어\r\nmu");
  EXPECT_THAT(lines_of(output), ElementsAre(Not(IsEmpty()), "", "", Not(IsEmpty()), Not(IsEmpty())));
  EXPECT_NO_THROW(nlohmann::json(output).dump()) << "not UTF-8";
  EXPECT_EQ(output_of(translating(), ""), "");
}

TEST_F(Translate, GivesASentenceTheSameTranslationInAnyBatch) {
  const std::string together = output_of(translating(), sentences);
  EXPECT_EQ(output_of(translating({"--batch-tokens", "1"}), sentences), together);
  EXPECT_EQ(output_of(translating({"--batch-tokens", "20"}), sentences), together);
  EXPECT_EQ(output_of(translating({"--input", small.folder().write("in", sentences)}), "", 2), together);
}

TEST_F(Translate, TakesAnOverlongLineInPartsAndWarns) {
  const size_t half = Dataset(small.path("data")).vocabulary().encode("ba di ku").size();
  const Outcome outcome =
      run(program() + translating({"--max-length", std::to_string(half)}), "ba\nba di ku ku ba di\n");
  EXPECT_THAT(outcome, Exits(0, ":2: longer than --max-length", "2 parts"));
  const Words parts = lines_of(output_of(translating(), "ba\nba di ku\nku ba di\n"));
  EXPECT_THAT(lines_of(outcome.out), ElementsAre(parts[0], parts[1] + " " + parts[2]));
}

TEST_F(Translate, ListsTheNBestInOrderWithTheBestFirst) {
  const Words best = lines_of(output_of(translating(), sentences));
  const Words listed = lines_of(output_of(translating({"--n-best", "3"}), sentences));
  ASSERT_EQ(listed.size(), 3 * best.size());
  double previous = 0;
  for (size_t i = 0; i < listed.size(); ++i) {
    const size_t tab = listed[i].find('\t');
    const double score = std::stod(listed[i].substr(tab));
    EXPECT_EQ(std::stoul(listed[i]), i / 3 + 1);
    if (i % 3 == 0) {
      EXPECT_EQ(listed[i].substr(listed[i].find('\t', tab + 1) + 1), best[i / 3]);
    } else {
      EXPECT_LE(score, previous);
    }
    previous = score;
  }
  EXPECT_THAT(run(program() + translating({"--n-best", "3", "--beam", "2"})), Exits(2, "--beam"));
}

TEST_F(Translate, ReadsARunItsModelAndItsCheckpointAlike) {
  const std::string expected = output_of(translating(), sentences);
  for (const std::string& model : {small.path("run/model.h5"), small.checkpoint("run", 1)}) {
    EXPECT_EQ(output_of({"translate", model, "--threads", "1", "--extra-length", "6"}, sentences), expected);
  }
  EXPECT_THAT(lines_of(output_of(translating({"--precision", "bf16"}), sentences)), Each(Not(IsEmpty())));
}

TEST_F(Translate, TranslatesEachLineBeforeTheNextIsSent) {
  const char* talk = R"(coproc "$@"
    for line in ba '' 'ki du'; do
      echo "$line" >&"${COPROC[1]}" && IFS= read -r -t 100 result <&"${COPROC[0]}" && echo "$result"
    done)";
  for (const int ranks : {1, 2}) {
    const Words once_it_ends = {"bash", "-c", talk + std::string("; eval \"exec ${COPROC[1]}>&-\"; wait"),
                                "bash"};
    EXPECT_EQ(run(once_it_ends + program(ranks) + translating()).out,
              output_of(translating(), "ba\n\nki du\n"));
  }
}

TEST_F(Translate, SamplesByTheSeedAndTheLineInAnyBatchOrLayout) {
  const Words sampling =
      translating({"--sample", "--input", small.folder().write("in", sentences + "ba\nba\n")});
  const std::string drawn = output_of(sampling);
  EXPECT_THAT(lines_of(drawn), testing::AllOf(testing::SizeIs(14), Each(Not(IsEmpty()))));
  EXPECT_NE(lines_of(drawn)[12], lines_of(drawn)[13]);
  EXPECT_EQ(output_of(sampling + Words{"--batch-tokens", "1"}), drawn);
  EXPECT_EQ(output_of(sampling + Words{"--parallel.tensor", "2"}, "", 4), drawn);
  EXPECT_NE(output_of(sampling + Words{"--seed", "2"}), drawn);
  EXPECT_EQ(output_of(translating({"--sample", "--top-k", "1"}), sentences),
            output_of(translating({"--beam", "1"}), sentences));
  EXPECT_THAT(run(program() + translating({"--top-p", "0.9"})), Exits(2, "--top-p needs --sample"));
  EXPECT_THAT(run(program() + translating({"--sample", "--beam", "4"})), Exits(2, "no --beam"));
}

TEST_F(Translate, TakesAnEnsembleOfAnyShapesButOneVocabulary) {
  EXPECT_EQ(output_of(translating({small.path("run")}), sentences), output_of(translating(), sentences));
  small.train("other", {"--train.steps", "1", "--model.d-model", "20", "--model.decoder-layers", "1"});
  const Words both = translating({small.path("other"), "--input", small.folder().write("in", sentences)});
  EXPECT_NE(output_of(both), output_of(translating(), sentences));
  EXPECT_EQ(output_of(both + Words{"--parallel.tensor", "2"}, "", 2), output_of(both));
  output_of({"train", "--config", small.path("small.ini"), "--train.steps", "1", "--out",
             small.path("foreign"), "--data",
             small.prepare("pieces", 200, {"--vocab-size", "331", "--reserve", "<2ko>"})});
  EXPECT_THAT(run(program() + translating({small.path("foreign")})),
              Exits(2, "foreign", "another vocabulary"));
}

TEST_F(Translate, ResumesAfterTheLastWholeLineWhereverItWasCut) {
  const Words files = {"--input", small.folder().write("in", "\n" + sentences), "--output", small.path("out"),
                       "--resume"};
  const auto without_scores = [](const std::string& text) {
    return std::regex_replace(text, std::regex("\t-[0-9.]+\t"), "\t");
  };
  for (const Words& way : {Words{}, Words{"--sample"}, Words{"--n-best", "3"}}) {
    std::filesystem::remove(small.path("out"));
    output_of(translating(files + way));
    const std::string whole = contents(small.path("out"));
    for (const size_t cut :
         {size_t{0}, whole.size() / 2, whole.find('\n', whole.size() / 3) + 1, whole.size()}) {
      small.folder().write("out", whole.substr(0, cut));
      output_of(translating(files + way));
      EXPECT_EQ(without_scores(contents(small.path("out"))), without_scores(whole)) << cut;
    }
  }
  EXPECT_THAT(run(program() + translating(files)), Exits(2, "without --n-best"));
  small.folder().write("out", "kept\nas it is\npart");
  EXPECT_THAT(run(program() + translating({"--output", small.path("out"), "--resume"}), "ba\n"),
              Exits(2, "results for 2 lines", "only 1"));
  EXPECT_EQ(contents(small.path("out")), "kept\nas it is\npart");
  EXPECT_THAT(run(program(2) + translating(files)), Exits(0, "resuming after line 2"));
  EXPECT_THAT(lines_of(contents(small.path("out"))),
              testing::AllOf(testing::SizeIs(13), testing::Contains("as it is")));
  small.folder().write("out", "kept\n" + std::string(100, '\0') + "\nafter a crash\n");
  EXPECT_THAT(run(program() + translating(files)), Exits(0, "resuming after line 1\n"));
  {
    File another_job(small.path("out"), File::Mode::update);
    ASSERT_EQ(another_job.try_lock(), File::Lock::taken);
    EXPECT_THAT(run(program() + translating(files)), Exits(2, "another job"));
  }
  small.folder().write("out", gzip("packed\n"));
  EXPECT_THAT(run(program() + translating(files)), Exits(2, "not plain UTF-8"));
  EXPECT_THAT(run(program() + translating({"--resume"})), Exits(2, "needs an --output"));
}

TEST_F(Translate, LosesNoFileToBadInputAndReportsAFullDisk) {
  const std::string old = small.folder().write("old", "kept\n");
  EXPECT_THAT(run(program() + translating({"--output", old}), "ba\nk\xE4se\n"), Exits(2, ":2:", "0xE4"));
  EXPECT_THAT(run(program() + translating({"--input", old, "--output", old})), Exits(2, "would overwrite"));
  EXPECT_THAT(run_heddle({"translate", small.path("data"), "--output", old}), Exits(2, small.path("data")));
  EXPECT_THAT(run(program() + translating({"--output", small.path("run/model.h5")})),
              Exits(2, "would overwrite"));
  EXPECT_THAT(run(program() + translating({"--output", small.path("no/such")})), Exits(2, "No such file"));
  EXPECT_EQ(contents(old), "kept\n");
  EXPECT_THAT(run(program() + translating({"--output", "/dev/full"}), "ba\n"), Exits(1, "No space left"));
}

TEST_F(Translate, ScoresEveryPairEvenAnEmptyOrVeryLongOneToSevenDigits) {
  std::string long_line;
  for (int i = 0; i < 700; ++i) long_line += "ba ";
  const Words scores =
      lines_of(output_of(scoring("ba\n\nba\n" + long_line + "\nba\n", "BA\nBA\n\n" + long_line + "\nBA\n")));
  ASSERT_EQ(scores.size(), 5U);
  EXPECT_THAT(scores, Each(testing::MatchesRegex("-[0-9.]{8}")));
  EXPECT_NEAR(std::stod(scores[4]), std::stod(scores[0]), 1e-4);
  EXPECT_THAT(run(program() + scoring("a\nb\n", "a\n")), Exits(2, "has 2 lines", "has 1"));
}

TEST_F(Translate, DividesScoresByTheLengthWithItsOffset) {
  const auto score = [&](const std::string& penalty, const std::string& offset) {
    const Words greedy = {"--beam",           "1",     "--n-best",        "1",
                          "--length-penalty", penalty, "--length-offset", offset};
    return std::stod(output_of(translating(greedy), "ba ki\n").substr(2));
  };
  const double log_probability = score("0", "0");
  const double length = log_probability / score("1", "0");
  EXPECT_NEAR(length, std::round(length), 1e-4);
  EXPECT_GE(std::round(length), 2);
  EXPECT_NEAR(log_probability / score("1", "3"), (3 + length) / 4, 1e-4);
  EXPECT_THAT(run(program() + translating({"--length-offset=-1"})), Exits(2, "length-offset", "from 0"));
}

}  // namespace
}  // namespace heddle
