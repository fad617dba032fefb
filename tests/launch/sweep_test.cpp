/// A sweep is its variants' runs, and a table that agrees with them.
#include <fmt/format.h>

#include <csignal>

#include "tests/support/folder_listing.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

class Sweep : public Test {
 protected:
  Outcome sweep(const Words& more, const std::string& name = "sweep", int ranks = 1) const {
    return run(program(ranks) + small.sweeping(name) + more);
  }

  Words column(const std::string& heading) const {
    Words cells;
    for (const ResultRow& row : small.results("sweep")) cells.push_back(row.at(heading));
    return cells;
  }

  Words file(const std::string& text) const { return {"--file", small.folder().write("variants.ini", text)}; }

  SmallRun small;
  const Words widths{"--vary", "model.d-ff=20,53"};
};

TEST_F(Sweep, TrainsAGridAsTrainWouldAndListsWhatEachRunLogged) {
  ASSERT_THAT(sweep(Words{"--vary", "train.learning-rate=1e-3, 0.02", "--valid.every", "2"} + widths),
              Exits(0));
  EXPECT_THAT(column("name"), ElementsAre("d-ff=20_learning-rate=0.001", "d-ff=20_learning-rate=0.02",
                                          "d-ff=53_learning-rate=0.001", "d-ff=53_learning-rate=0.02"));
  EXPECT_THAT(column("model.d-ff"), ElementsAre("20", "20", "53", "53"));
  EXPECT_THAT(column("status"), Each("done"));

  const Metrics alone =
      small.train("alone", {"--model.d-ff", "20", "--train.learning-rate", "0.02", "--train.steps", "4",
                            "--valid.every", "2", "--valid.bleu", "--valid.beam", "1"});
  EXPECT_TRUE(contents(small.path("alone/model.h5")) ==
              contents(small.path("sweep/d-ff=20_learning-rate=0.02/model.h5")));
  const auto number = [row = small.results("sweep")[1]](const char* heading) {
    return std::stod(row.at(heading));
  };
  double tokens = 0;
  double flops = 0;
  for (const nlohmann::json& step : alone) {
    tokens += step["tgt_tokens"].get<double>();
    flops += step["model_flops_per_second"].get<double>() * step["seconds"].get<double>();
  }
  EXPECT_EQ(number("tokens"), tokens);
  EXPECT_NEAR(number("flops"), flops, 1e-6 * flops);
  EXPECT_NEAR(number("passes"), tokens / small.facts("data")["tgt_tokens"].get<double>(), 0.05);
  EXPECT_EQ(number("valid_nll"),
            std::fmin(alone[1]["valid_nll"].get<double>(), alone[3]["valid_nll"].get<double>()));
  EXPECT_EQ(number("last_valid_nll"), alone[3]["valid_nll"]);
  EXPECT_DOUBLE_EQ(number("perplexity"), std::exp(number("valid_nll")));
  EXPECT_EQ(number("bleu"), alone[3]["valid_bleu"]);

  std::map<std::string, double> stored;
  for (const auto& [name, values] : tensors_of(small.path("alone/model.h5"))) {
    stored[name.substr(0, name.find('/')) + "_parameters"] += static_cast<double>(values.size());
    stored["parameters"] += static_cast<double>(values.size());
  }
  EXPECT_THAT(stored, SizeIs(4));
  for (const auto& [heading, count] : stored) EXPECT_EQ(number(heading.c_str()), count) << heading;
}

TEST_F(Sweep, LayersAFileItsConfigsAndTheFlagsAndAveragesTheSeeds) {
  small.folder().write("wide.ini", "[model]\nd-ff = 70\ndropout = 0.3\nd-k = 8\n");
  const Words variants = file(
      "train.label-smoothing = 0.2\nmodel.d-ff = 11\n[plain]\n[../a #1] ; a note\nconfig = "
      "wide.ini\nmodel.d-v = 4\n");
  const Outcome outcome =
      sweep(variants + Words{"--vary", "train.seed=1,2", "--model.d-k", "6", "--model.d-v", "6"});
  ASSERT_THAT(outcome, Exits(0));
  EXPECT_THAT(outcome.out, ContainsRegex("\nplain +[0-9.]+ ± [0-9.]+"));
  EXPECT_THAT(column("name"),
              ElementsAre("plain_seed=1", "plain_seed=2", "../a #1_seed=1", "../a #1_seed=2"));
  EXPECT_THAT(column("model.d-ff"), ElementsAre("53", "53", "70", "70"));
  EXPECT_THAT(lines_of(contents(small.path("sweep/%2E.%2Fa #1_seed=2/config.ini"))),
              IsSupersetOf({"label-smoothing = 0.2", "dropout = 0.3", "d-k = 6", "d-v = 4", "seed = 2"}));
  const Words losses = column("valid_nll");
  const double first = std::stod(losses[2]);
  const double second = std::stod(losses[3]);
  EXPECT_NE(first, second);
  EXPECT_DOUBLE_EQ(std::stod(column("valid_nll_mean")[2]), (first + second) / 2);
  EXPECT_NEAR(std::stod(column("valid_nll_std")[3]), std::abs(first - second) / std::sqrt(2), 1e-12);
}

TEST_F(Sweep, HeadsTheFeedForwardLayerAndTheWarmUpFollowTheWidth) {
  const Words shape{"--model.d-model", "16", "--model.heads", "2", "--model.d-ff", "40"};
  ASSERT_THAT(sweep(shape + Words{"--vary", "width=8,24", "--train.warmup", "auto",
                                  "--train.warmup-per-parameter", "0.5", "--train.batch-tokens", "100"}),
              Exits(0));
  EXPECT_THAT(column("name"), ElementsAre("width=8", "width=24"));
  const auto settings = [&](const std::string& name) {
    return lines_of(contents(small.path("sweep/" + name + "/config.ini")));
  };
  EXPECT_THAT(settings("width=8"), IsSupersetOf({"d-model = 8", "heads = 1", "d-ff = 20"}));
  const auto warmup = std::llround(0.5 * std::stod(column("parameters").back()) / 100);
  EXPECT_THAT(settings("width=24"),
              IsSupersetOf<std::string>({"heads = 3", "d-ff = 60", "warmup = " + std::to_string(warmup)}));
  EXPECT_THAT(sweep(shape + Words{"--vary", "width=12"}), Exits(2, "multiples of 8"));
  ASSERT_THAT(sweep(shape + Words{"--vary", "width=32", "--vary", "model.heads=2"}), Exits(0));
  EXPECT_THAT(settings("width=32_heads=2"), IsSupersetOf({"heads = 2", "d-ff = 80"}));
}

TEST_F(Sweep, RefusesEveryBadVariantBeforeItStartsAny) {
  const auto variants =
      file("[fine]\n[odd]\nmodel.d-k = auto\nmodel.heads = 7\n[vast]\nmachine.memory = 0.001\n");
  EXPECT_THAT(sweep(variants),
              Exits(2, "odd: model.d-model 30 is no multiple", "vast: the run does not fit"));
  EXPECT_THAT(sweep({}), Exits(2, "--vary or --file"));
  EXPECT_THAT(sweep({"--vary", "heads=1,2"}), Exits(2, "--vary", "model.heads"));
  EXPECT_THAT(sweep({"--vary", "model.heads"}), Exits(2, "KEY=A,B"));
  EXPECT_THAT(sweep({"--vary", "model.heads=1,"}), Exits(2, "model.heads: ''"));
  EXPECT_THAT(sweep({"--vary", "model.dropout=0.1,0.10"}), Exits(2, "0.1 twice"));
  EXPECT_THAT(sweep(widths + widths), Exits(2, "model.d-ff is given twice"));
  EXPECT_THAT(sweep(widths + Words{"--ranks", "4"}), Exits(2, "--dry-run"));
  EXPECT_THAT(sweep(widths + file("[a]\nmodel.d-ff = 3\n")), Exits(2, "the variant a has its model.d-ff"));
  EXPECT_THAT(sweep(file("[a]\n[b]\nmodel.haeds = 1\n")), Exits(2, "variants.ini:3: ", "model.heads"));
  EXPECT_THAT(sweep(file("[a]\n[a]\n")), Exits(2, "variants.ini:2: [a] comes twice"));
  EXPECT_THAT(sweep(file("[model]\nheads = 2\n")), Exits(2, "variants.ini:2: ", "--config"));
  EXPECT_THAT(sweep(file("model.heads = 2\n")), Exits(2, "no variant"));
  EXPECT_FALSE(fs::exists(small.path("sweep")));

  small.train("run", until_step(1));
  EXPECT_THAT(sweep(widths, "run"), Exits(2, "is a run"));
  small.folder().write("results.csv", "mine");
  EXPECT_THAT(sweep(widths, "."), Exits(2, "results.csv was not written by heddle"));
}

TEST_F(Sweep, ADryRunListsTable3AtThePapersSizesAndWritesNothing) {
  const auto before = listing(small.folder().path());
  const Outcome outcome = run_heddle({"sweep", "--file", "table3", "--data", small.path("data"), "--out",
                                      small.path("sweep"), "--dry-run", "--gpu", "h100"});
  ASSERT_THAT(outcome, Exits(0));
  EXPECT_EQ(listing(small.folder().path()), before);

  const int64_t vocabulary = 331;
  const auto size = [&](int64_t layers, int64_t d, int64_t d_ff, int64_t keys, int64_t values) {
    const int64_t attention = 2 * (d + 1) * keys + (2 * d + 1) * values + 3 * d;
    return vocabulary * d + layers * (3 * attention + 2 * (2 * d * d_ff + d_ff + 3 * d));
  };
  const int64_t base = size(6, 512, 2048, 512, 512);
  const std::map<std::string, int64_t> rows{{"base", base},
                                            {"A-heads-32", base},
                                            {"B-d-k-16", size(6, 512, 2048, 128, 512)},
                                            {"C-layers-8", size(8, 512, 2048, 512, 512)},
                                            {"C-d-model-256", size(6, 256, 2048, 256, 256)},
                                            {"C-d-ff-4096", size(6, 512, 4096, 512, 512)},
                                            {"E-learned-positions", base + 2 * 512 * 512},
                                            {"big", size(6, 1024, 4096, 1024, 1024)}};
  for (const auto& [name, parameters] : rows) {
    EXPECT_THAT(outcome.out, ContainsRegex(fmt::format("\n{} +{} +[13]00000 +1 x 1 x 1 +[0-9.]+ +[0-9]+[dhm]",
                                                       name, parameters)));
  }
  EXPECT_THAT(lines_of(outcome.out), Contains(EndsWith("new")).Times(20));
}

TEST_F(Sweep, ADryRunSplitsTheUpperRungsOfTheLadder) {
  const Words ladder{
      "sweep", "--file", "ladder", "--data", small.path("data"), "--out", small.path("sweep"), "--dry-run"};
  EXPECT_THAT(run(program() + ladder + Words{"--gpu", "rtx4090"}), Exits(2, "xxl: the run does not fit"));
  const Outcome outcome = run(program() + ladder + Words{"--gpu", "rtx4090", "--ranks", "4"});
  EXPECT_THAT(outcome, Exits(0));
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("\nxxl +[0-9 ]+ [12] x"), ContainsRegex("\ntiny +[0-9 ]+ 4 x 1 x 1")));
}

TEST_F(Sweep, KilledAndStoppedHalfwayItEndsWithTheScoresOfAnUnbrokenOne) {
  const Words longer{"--vary", "model.d-ff=20,30,53", "--train.steps", "60", "--checkpoint.every", "7"};
  ASSERT_THAT(sweep(longer, "unbroken"), Exits(0));
  EXPECT_THAT(sweep(longer + Words{"--train.time-budget", "0.001s"}), Exits(75));
  EXPECT_THAT(column("status"), ElementsAre("stopped", "pending", "pending"));
  {
    Process job(program() + small.sweeping("sweep") + longer + Words{"--train.time-budget", "0"});
    small.wait_for_steps("sweep/d-ff=30", 20);
    job.signal(SIGSTOP);
    EXPECT_THAT(sweep(longer, "sweep"), Exits(2, "in use by another job"));
    job.signal(SIGKILL);
    job.wait();
    EXPECT_EQ(column("status")[1], "running");
  }
  const auto finished = listing(small.path("sweep/d-ff=20"));
  EXPECT_THAT(sweep(longer), Exits(0, "skipping d-ff=20: done"));
  EXPECT_EQ(listing(small.path("sweep/d-ff=20")), finished);
  EXPECT_EQ(small.results("sweep"), small.results("unbroken"));
}

TEST_F(Sweep, GoesOnPastVariantsThatDivergeOrFail) {
  const Words variants =
      file("[wild]\ntrain.learning-rate = 1e30\n[blocked]\n[high]\ntrain.learning-rate = 3\n[fine]\n");
  fs::create_directory(small.path("sweep"));
  small.folder().write("sweep/blocked", "");
  EXPECT_THAT(sweep(variants), Exits(1, "wild, diverged", "blocked, failed", "high, diverged"));
  EXPECT_THAT(column("status"), ElementsAre("diverged", "failed", "diverged", "done"));
  fs::remove(small.path("sweep/blocked"));
  EXPECT_THAT(sweep(variants),
              Exits(1, "skipping wild: diverged", "skipping high: diverged", "skipping fine"));
  EXPECT_THAT(column("status"), ElementsAre("diverged", "done", "diverged", "done"));
}

TEST_F(Sweep, GrowsByStepsAndValuesButRefusesAChangedResult) {
  ASSERT_THAT(sweep(widths), Exits(0));
  EXPECT_THAT(sweep(widths + Words{"--model.dropout", "0.3"}),
              Exits(2, "d-ff=20, d-ff=53: it is done, but model.dropout was 0.1"));
  EXPECT_THAT(sweep(widths + Words{"--model.dropout", "0.3", "--allow-changes"}),
              Exits(2, "it is done, but"));
  EXPECT_THAT(sweep(widths + Words{"--model.dropout", "0.3"} + until_step(5)), Exits(2, "--allow-changes"));
  fs::remove_all(small.path("sweep/d-ff=20/checkpoints"));
  fs::remove(small.path("sweep/d-ff=20/model.h5"));
  EXPECT_THAT(sweep({"--vary", "model.d-ff=20,30", "--train.log-every", "7"}),
              Exits(0, "skipping d-ff=20", "d-ff=53 stays"));
  EXPECT_THAT(sweep(widths + until_step(6)), Exits(2, "d-ff=20: ", "no checkpoint to go on from"));
  fs::remove(small.path("sweep/d-ff=30/checkpoints/step-4/index.h5"));
  EXPECT_THAT(sweep(until_step(6) + Words{"--vary", "model.d-ff=30,53"}),
              Exits(1, "d-ff=30, failed: no checkpoint"));
  EXPECT_THAT(column("steps"), ElementsAre("4", "6"));
}

TEST_F(Sweep, ShippedSweepsAndConfigsIgnoreLetterCase) {
  const Words dry_run = {"--dry-run", "--gpu", "h100", "--ranks", "8", "--device", "auto"};
  EXPECT_THAT(sweep(dry_run + Words{"--file", "Table3"}).out, HasSubstr("\nA-heads-32 "));
  EXPECT_THAT(sweep(dry_run + Words{"--vary", "config=Tiny"}).out, HasSubstr("\ntiny "));
}

TEST_F(Sweep, WideNamesLineUpInTheTerminalAndOpenInExcel) {
  const Outcome outcome = sweep(file("[넓은]\n[abcde]\n[e\u0301]\n") + until_step(1));
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("\n넓은 {8}[0-9]"), ContainsRegex("\nabcde {7}[0-9]"),
                                 ContainsRegex("\ne\u0301 {11}[0-9]")));
  EXPECT_THAT(contents(small.path("sweep/results.csv")), StartsWith("\xEF\xBB\xBFrow,name,"));
  EXPECT_THAT(column("name"), ElementsAre("넓은", "abcde", "e\u0301"));
}

TEST_F(Sweep, AVariantsOwnJobReadsOnlyTheRunsWhoseStatusHasChanged) {
  ASSERT_THAT(sweep({"--vary", "train.seed=1,2,3"}), Exits(0));
  const auto go_on = [&](const std::string& name, int64_t step, const Words& more = {}) {
    return run(program() +
               Words{"train", "--data", small.path("data"), "--out", small.path("sweep/" + name)} +
               until_step(step) + more);
  };
  // Reading this run would warn.
  const std::string log = contents(small.path("sweep/seed=3/metrics.jsonl"));
  small.folder().write("sweep/seed=3/metrics.jsonl", "");
  small.folder().write("sweep/seed=2/status.json", R"({"state":"failed"})");
  EXPECT_THAT(go_on("seed=1", 4).err, Not(HasSubstr("fall short")));
  EXPECT_THAT(column("status"), ElementsAre("done", "failed", "done"));
  EXPECT_THAT(column("seeds"), Each("2"));
  small.folder().write("sweep/seed=3/metrics.jsonl", log);

  ASSERT_THAT(go_on("seed=1", 5, {"--model.dropout", "0.2", "--allow-changes"}), Exits(0));
  EXPECT_THAT(column("model.dropout"), ElementsAre("0.2", "0.1", "0.1"));
  const std::vector<ResultRow> before = small.results("sweep");
  small.folder().write("sweep/.results.json", R"({"version":1,"li)");
  ASSERT_THAT(go_on("seed=1", 5), Exits(0));
  EXPECT_EQ(small.results("sweep"), before);
}

TEST_F(Sweep, AKeyThatAVariantHasLostGoesBackToItsDefault) {
  ASSERT_THAT(sweep(file("[a]\nmodel.norm = pre\n")), Exits(0));
  EXPECT_THAT(sweep(file("[a]\ntrain.steps = 5\n")), Exits(2, "model.norm was pre and is now post"));
}

TEST_F(Sweep, UnderMpirunEachVariantGetsALayoutThatFitsAndTheSameScores) {
  const Words variants =
      file("[wild]\ntrain.learning-rate = 1e30\n[split]\nparallel.tensor = 2\n[one-head]\nmodel.heads = 1\n");
  EXPECT_THAT(sweep(variants + Words{"--parallel.tensor", "2"}, "sweep", 2),
              Exits(2, "one-head: ", "model.heads is 1"));
  EXPECT_THAT(sweep(variants, "sweep", 2), Exits(1, "pipeline 1 x tensor 2", "wild, diverged"));
  EXPECT_THAT(column("status"), ElementsAre("diverged", "done", "done"));
  for (const auto& [name, heads] : {std::pair("split", "5"), std::pair("one-head", "1")}) {
    EXPECT_TRUE(same_curve(small.metrics(std::string("sweep/") + name),
                           small.train(name, until_step(4) + Words{"--model.heads", heads})));
  }
}

TEST_F(Sweep, HugeTable3TakesStepsAtItsRealSizes) {
  const Outcome outcome =
      run_heddle({"sweep", "--file", "table3", "--data", small.path("data"), "--out", small.path("sweep"),
                  "--train.steps", "2", "--train.batch-tokens", "100", "--valid.bleu", "false"});
  EXPECT_THAT(outcome, Exits(0));
  EXPECT_THAT(column("steps"), AllOf(SizeIs(20), Each("2")));
}

}  // namespace
}  // namespace heddle
