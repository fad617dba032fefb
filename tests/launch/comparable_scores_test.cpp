/// Scores and losses stand together only if they are of one kind.
#include <fmt/format.h>

#include <boost/algorithm/string.hpp>

#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

class Comparing : public Test {
 protected:
  /// Pairs whose sources are a, b, c and so on, which are also the validation set.
  Words data_of(const std::string& name, const std::string& targets) const {
    std::string sources;
    for (size_t i = 0; i < lines_of(targets).size(); ++i) sources += {static_cast<char>('a' + i), '\n'};
    const std::string source = small.folder().write(name + ".src", sources);
    const std::string target = small.folder().write(name + ".tgt", targets);
    output_of({"prepare", "--train-src", source, "--train-tgt", target, "--valid-src", source, "--valid-tgt",
               target, "--vocab-size", "400", "--out", small.path(name)});
    return {"--data", small.path(name)};
  }

  Words text_data() const {
    output_of({"prepare", "--train-text", small.path("data.src"), "--valid-text", small.path("valid.src"),
               "--vocab-size", "400", "--out", small.path("text")});
    return {"--data", small.path("text")};
  }

  Outcome attempt(const std::string& command, const std::string& out, const Words& more,
                  const Words& before = {}) const {
    return run(
        before + program() +
        Words{command, "--config", small.path("small.ini"), "--out", small.path(out), "--valid.beam", "1"} +
        more);
  }

  std::string report_of(const Words& names) const {
    Words paths;
    for (const std::string& name : names) paths.push_back(small.path(name));
    output_of(Words{"report", "--out", small.path("report.html")} + paths);
    return contents(small.path("report.html"));
  }

  SmallRun small;
  const std::string chinese = "小猫看见了红色的船。\n面包师买了一本旧书。\n";
  const Words by_heart = {"--train.steps",
                          "60",
                          "--train.learning-rate",
                          "0.01",
                          "--model.dropout",
                          "0",
                          "--model.attention-dropout",
                          "0",
                          "--model.norm",
                          "pre",
                          "--valid.metric",
                          "bleu"};
};

TEST_F(Comparing, ChineseReferencesGetZhInTheLogTheMetricsAndTheReport) {
  EXPECT_THAT(attempt("train", "run", data_of("zh", chinese) + by_heart), Exits(0, "tok:zh  BLEU 100.00"));
  EXPECT_EQ(small.metrics("run").back().at("valid_tokenize"), "zh");
  EXPECT_THAT(report_of({"run"}),
              AllOf(HasSubstr(">BLEU (zh)<"), HasSubstr(R"(<bdi lang="zh">小猫看见了红色的船。</bdi>)")));
}

TEST_F(Comparing, ASampleOfKanjiAloneHasTheLanguageOfItsValidationSet) {
  const Words data = data_of("ja", "京都\n奈良\n大阪\n東京\n神戸\nこれはとてもきれいなまちです\n");
  ASSERT_THAT(attempt("train", "run", data + until_step(1) + Words{"--valid.bleu"}), Exits(0, "tok:char"));
  EXPECT_THAT(report_of({"run"}), HasSubstr(R"(<bdi lang="ja">京都</bdi>)"));
}

TEST_F(Comparing, ValidationComparesBothSidesInNfc) {
  const Words data =
      data_of("nfd", "der Ba\u0308cker ho\u0308rt zu\nfu\u0308nf gru\u0308ne Ba\u0308ume hier\n");
  EXPECT_THAT(attempt("train", "run", data + by_heart), Exits(0, "BLEU 100.00  chrF 100.00"));
}

TEST_F(Comparing, AnotherTokeniserBeginsTheSearchForTheBestBleuAnew) {
  const Words run = data_of("zh", chinese) + Words{"--valid.metric", "bleu"};
  const auto renews = [&](int64_t step, const std::string& tokenizer) {
    const Outcome outcome =
        attempt("train", "run", run + until_step(step) + Words{"--valid.tokenize", tokenizer});
    EXPECT_THAT(outcome, Exits(0));
    return outcome.err.find("no longer counts as the best") != std::string::npos;
  };
  EXPECT_FALSE(renews(1, "13a"));
  EXPECT_TRUE(renews(2, "auto"));
  EXPECT_FALSE(renews(3, "zh"));
  EXPECT_THAT(report_of({"run"}), AllOf(HasSubstr("validation BLEU (13a) against steps"),
                                        HasSubstr("validation BLEU (zh) against steps")));
}

TEST_F(Comparing, AnExtendedSweepKeepsTheScoresOfEachTokeniserApart) {
  const Words sweep = data_of("zh", chinese) + by_heart;
  ASSERT_THAT(attempt("sweep", "sweep", sweep + Words{"--vary", "train.seed=1", "--valid.tokenize", "13a"}),
              Exits(0));
  const Outcome outcome = attempt("sweep", "sweep", sweep + Words{"--vary", "train.seed=1,2"});
  ASSERT_THAT(outcome, Exits(0));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("BLEU (13a)  BLEU (zh)"), ContainsRegex(" 0.00 +-  done"),
                                 ContainsRegex(" - +100.00  done")));
  const auto row = [](const char* tokenizer, const char* mean) {
    return IsSupersetOf({Pair("bleu_tokenize", tokenizer), Pair("bleu_mean", mean), Pair("bleu_std", ""),
                         Pair("seeds", "2")});
  };
  EXPECT_THAT(small.results("sweep"), ElementsAre(row("13a", "0"), row("zh", "100")));
}

TEST_F(Comparing, AMissingMecabIsFoundBeforeAnythingIsWritten) {
  const Words bare = {"env", "-u", "PYTHONPATH", "HOME=" + small.path("nowhere"),
                      "PATH=" + small.path("bin")};
  // MPI starts a daemon from the PATH, and looks there for a remote shell.
  fs::create_directory(small.path("bin"));
  for (const std::string name : {"orted", "ssh"}) {
    const Words found = lines_of(run({"sh", "-c", "command -v " + name}).out);
    if (!found.empty()) fs::create_symlink(found.front(), small.path("bin/" + name));
  }
  const Words data = {"--data", small.path("data"), "--valid.bleu"};
  EXPECT_THAT(attempt("train", "run", data + Words{"--valid.tokenize", "ja-mecab"}, bare),
              Exits(2, "pip install 'sacrebleu[ja]'"));
  EXPECT_THAT(attempt("sweep", "run", data + Words{"--vary", "valid.tokenize=char,ko-mecab"}, bare),
              Exits(2, "tokenize=ko-mecab: ", "pip install 'sacrebleu[ko]'"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

TEST_F(Comparing, TheLogsTrainingLossIsNotSmoothed) {
  const Outcome outcome = attempt(
      "train", "run", {"--data", small.path("data"), "--train.steps", "1", "--train.label-smoothing", "0.9"});
  const nlohmann::json step = small.metrics("run").at(0);
  ASSERT_GT(std::abs(step["loss"].get<double>() - step["nll"].get<double>()), 1e-3);
  EXPECT_THAT(outcome, Exits(0, fmt::format("step 1/1  loss {:.4f}  ", step["nll"].get<double>())));
}

TEST_F(Comparing, EachObjectiveHasItsOwnTablesChartsAndFit) {
  const Outcome outcome =
      attempt("sweep", "sweep",
              text_data() + until_step(1) + Words{"--vary", "model.kind=decoder,encoder,encoder-decoder"});
  ASSERT_THAT(outcome, Exits(0));
  const std::string page = report_of({"sweep"});
  const std::vector<ResultRow> rows = small.results("sweep");
  const Words objectives = {"next token", "masked tokens", "span corruption"};
  for (size_t i = 0; i < objectives.size(); ++i) {
    EXPECT_EQ(rows.at(i).at("objective"), objectives[i]);
    EXPECT_THAT(outcome.out,
                ContainsRegex("objective: " + objectives[i] + "\nname[^\n]*\nkind[^\n]*\n(\n|$)"));
    std::vector<std::string> headings;
    EXPECT_THAT(boost::find_all(headings, page, "<h3>" + objectives[i] + "</h3>"), SizeIs(5))
        << "the answer, the fit, the runs, the validation loss and the training loss";
  }
}

TEST_F(Comparing, AMixtureOfPairsAndTextNamesTheObjectiveOfEachLoss) {
  const Words text = text_data();
  const Words pairs = {"--data", small.prepare("pairs", 50, {"--vocab", small.path("text")})};
  EXPECT_THAT(attempt("train", "mixed", pairs + text + until_step(1)).err,
              AllOf(ContainsRegex("1/1  loss [0-9.]+ \\(translation and span corruption\\)"),
                    ContainsRegex("validation loss [0-9.]+ \\(translation\\)"),
                    ContainsRegex("validation loss [0-9.]+ \\(span corruption\\).* on data2")));
  ASSERT_THAT(attempt("train", "plain", pairs + until_step(1)), Exits(0));
  const std::string page = report_of({"mixed", "plain"});
  const size_t training = page.find("<section id=\"training\">");
  EXPECT_THAT(page.substr(0, training), Not(HasSubstr("<h3>translation")));
  EXPECT_THAT(page.substr(training), AllOf(HasSubstr("<h3>translation and span corruption</h3>"),
                                           HasSubstr("<h3>translation</h3>")));
}

}  // namespace
}  // namespace heddle
