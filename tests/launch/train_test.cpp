/// What `heddle train` takes, and what it leaves.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Train : public testing::Test {
 protected:
  Outcome attempt(const Words& more) const { return small.attempt("run", more); }
  Words on_data(const std::string& name) const {
    return {"train", "--data", small.path("data"), "--out", small.path(name)};
  }
  std::string config(const std::string& name) const { return contents(small.path(name + "/config.ini")); }

  SmallRun small;
};

TEST(Program, EveryCommandHasHelpWithAnExample) {
  for (const std::string command : {"prepare", "train", "translate", "score", "bleu", "average", "inspect",
                                    "export", "import", "doctor"}) {
    EXPECT_THAT(output_of({"--help"}), HasSubstr("\n  " + command + " "));
    EXPECT_THAT(output_of({command, "--help"}), ContainsRegex("Example:\n.*heddle " + command));
  }
  EXPECT_THAT(run_heddle({"trian"}), Exits(2, "the nearest is train"));
  EXPECT_THAT(run(program()), Exits(2, "Usage"));
}

TEST(Program, TasksThatSrunStartedWithoutMpiAreRefused) {
  EXPECT_THAT(run(Words{"env", "SLURM_STEP_NUM_TASKS=4"} + program() + Words{"train"}),
              Exits(2, "--mpi=pmix"));
}

TEST_F(Train, TheLearningRateIsThePapersUnlessAPeakIsGiven) {
  const Metrics metrics = small.train("run", {"--train.learning-rate", "auto", "--train.warmup", "4"});
  for (const auto& line : metrics) {
    const double step = line["step"];
    EXPECT_NEAR(line["lr"], std::pow(30, -0.5) * std::min(std::pow(step, -0.5), step * std::pow(4, -1.5)),
                1e-12);
  }
}

TEST_F(Train, ValidatesAtIntervalsAndAtTheEndAsScoreDoes) {
  const Metrics metrics = small.train("run", {"--valid.every", "4"});
  ASSERT_EQ(metrics.size(), 10);
  for (const auto& line : metrics) {
    EXPECT_EQ(line.contains("valid_nll"), line["step"] == 4 || line["step"] == 8 || line["step"] == 10);
  }
  double sum = 0;
  for (const std::string& score :
       lines_of(output_of({"score", small.path("run"), "--src", small.path("valid.src"), "--tgt",
                           small.path("valid.tgt")}))) {
    sum += std::stod(score);
  }
  output_of({"prepare", "--train-src", small.path("valid.src"), "--train-tgt", small.path("valid.tgt"),
             "--vocab", small.path("data"), "--out", small.path("valid")});
  const double tokens =
      nlohmann::json::parse(output_of({"inspect", small.path("valid"), "--json"}))["tgt_tokens"];
  EXPECT_NEAR(metrics.back()["valid_nll"], -sum / tokens, 1e-4);
}

TEST_F(Train, TheModelIsTheMeanOfTheLastStepAndEarlierRegularOnes) {
  small.train("run", {"--checkpoint.every", "3", "--checkpoint.average", "3", "--checkpoint.keep", "1"});
  Tensors mean;
  for (const int step : {6, 9, 10}) {
    for (const auto& [name, values] : tensors_of(small.checkpoint("run", step))) {
      mean[name].resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) mean[name][i] += values[i] / 3;
    }
  }
  EXPECT_TRUE(same_tensors(tensors_of(small.path("run/model.h5")), mean, 1e-6, 0));
  EXPECT_FALSE(fs::exists(small.checkpoint("run", 3)));
}

TEST_F(Train, ItsConfigRepeatsTheRunOnAnyRanks) {
  const Metrics first = small.train("run", {"--train.seed", "9", "--train.micro-batch-tokens", "auto"}, 2);
  EXPECT_THAT(config("run"),
              AllOf(HasSubstr("\ndata = 2\n"), ContainsRegex("\nmicro-batch-tokens = [0-9]+\n")));
  output_of(on_data("again") + Words{"--config", small.path("run/config.ini")});
  EXPECT_TRUE(same_curve(small.metrics("again"), first));
  EXPECT_NE(small.train("other_seed")[0]["loss"], first[0]["loss"]);
}

TEST_F(Train, ShippedConfigsWorkByNameAndFlagsWinOverLaterFilesOverEarlierOnes) {
  const std::string file = small.folder().write(
      "windows.ini", "\xEF\xBB\xBF; a note\r\n[model]\r\nlayers = 1 ; each\r\nd-ff=8 # few\r\n");
  const Words brief = {"--model.d-ff",         "16", "--train.steps", "1",
                       "--train.batch-tokens", "20", "--device",      "cpu"};
  for (const auto& [name, expected] :
       {std::pair("tiny", "d-model = 128\nheads = 4\nkv-heads = heads\nd-k = 32"),
        {"base", "d-model = 512\nheads = 8\nkv-heads = heads\nd-k = 64"},
        {"big", "d-model = 1024\nheads = 16\nkv-heads = heads\nd-k = 64"}}) {
    output_of(on_data(name) + brief + Words{"--config", name, "--config", file});
    EXPECT_THAT(config(name),
                AllOf(HasSubstr(expected), HasSubstr("encoder-layers = 1\n"), HasSubstr("d-ff = 16\n")));
  }
  EXPECT_THAT(config("base"), HasSubstr("every = 1500\nkeep = 2\naverage = 5\n"));
  EXPECT_THAT(config("big"), HasSubstr("every = 600\nkeep = 2\naverage = 20\n"));
}

TEST_F(Train, BadOptionsAreRefusedWithTheNearestNameOrTheRange) {
  EXPECT_THAT(attempt({"--model.dmodel", "8"}), Exits(2, "the nearest is --model.d-model"));
  EXPECT_THAT(attempt({"--train.step", "8"}), Exits(2, "the nearest is --train.steps"));
  EXPECT_THAT(attempt({"--train.seed", "-1"}), Exits(2, "--train.seed", "from 0 to"));
  EXPECT_THAT(attempt({"--model.dropout", "1"}), Exits(2, "from 0 to 0.99"));
  EXPECT_THAT(attempt({"--model.dropout", "nan"}), Exits(2, "from 0 to 0.99"));
  EXPECT_THAT(attempt({"--train.precision", "fp16"}), Exits(2, "fp32|bf16"));
  EXPECT_THAT(attempt({"--model.heads", "4", "--model.d-k", "auto"}),
              Exits(2, "no multiple of model.heads 4"));
  EXPECT_THAT(attempt({"--config", "huge"}), Exits(2, "base, big", "tiny"));
  EXPECT_THAT(attempt({"--config", small.folder().write("a.ini", "[model]\nhaeds = 2\n")}),
              Exits(2, "a.ini", "model.heads"));
  EXPECT_THAT(attempt({"--config", small.folder().write("b.ini", "[train]\nsteps = many\n")}),
              Exits(2, "b.ini", "train.steps", "many"));
  EXPECT_THAT(attempt({"--config", small.folder().write("c.ini", "[train]\nsteps 5\n")}),
              Exits(2, "c.ini", "steps 5"));
  EXPECT_THAT(attempt({"--config", small.folder().write("d.ini", "")}), Exits(2, "d.ini", "sets nothing"));
  EXPECT_THAT(run(program() + small.training("small.ini/run")), Exits(2, "small.ini/run"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

TEST_F(Train, ADivergedRunStopsAndSavesNoBrokenWeights) {
  const Outcome outcome =
      run(program(2) + small.training("run") +
          Words{"--train.learning-rate", "1e30", "--checkpoint.every", "1", "--checkpoint.keep", "1"});
  EXPECT_THAT(outcome, Exits(1, "step 2 is skipped", "5 steps in a row"));
  EXPECT_EQ(small.metrics("run").back()["skipped"], true);
  EXPECT_FALSE(fs::exists(small.path("run/model.h5")));
  for (int step = 2; step <= 6; ++step) EXPECT_FALSE(fs::exists(small.checkpoint("run", step)));
  for (const char* last : {"1", "2"}) {
    EXPECT_THAT(
        run(program() + small.training(last) + Words{"--train.learning-rate", "1e30", "--train.steps", last}),
        Exits(1, "diverged"));
    EXPECT_FALSE(fs::exists(small.folder() / last / "model.h5"));
  }
}

TEST_F(Train, FilesThatItDidNotWriteAreNeverReplaced) {
  for (const std::string name : {"metrics.jsonl", "config.ini"}) {
    const std::string file = small.folder().write(name, "mine\n");
    EXPECT_THAT(run(program() + small.training(".")), Exits(2, name, "not written by heddle"));
    EXPECT_EQ(contents(file), "mine\n");
  }
}

TEST_F(Train, AFolderThatOneRankCannotSeeIsFoundBeforeTheFirstStep) {
  const Words arguments =
      program() +
      Words{"train", "--config", small.path("small.ini"), "--data", small.path("data"), "--out", "run"};
  const Scratch elsewhere;
  EXPECT_THAT(run(Words{"mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "1", "-wdir",
                        small.folder().path()} +
                  arguments + Words{":", "-np", "1", "-wdir", elsewhere.path()} + arguments),
              Exits(2, "rank 1: ", "all ranks share"));
}

TEST_F(Train, AModelTooLargeForMemorySaysHowMuchItNeeded) {
  const Words huge = {"--model.d-model", "1000000", "--model.d-ff", "1000000"};
  EXPECT_THAT(attempt(huge), Exits(2, "does not fit", "GB for each rank", "make the model smaller"));
  EXPECT_THAT(attempt(huge + Words{"--machine.memory", "1000000"}),
              Exits(1, "out of memory", "GB", "--parallel.tensor"));
}

TEST_F(Train, ALogGetsPlainLinesAndATerminalOneThatChanges) {
  const std::string line = "step 5/10  loss [0-9.]+  lr [^ ]+  [0-9]+ tokens/s  0m[0-9]+s left";
  EXPECT_THAT(attempt({"--train.log-every", "5"}).err,
              AllOf(ContainsRegex(line + "\n"), Not(HasSubstr("\r")), Not(HasSubstr("step 4/"))));
  for (const int ranks : {1, 2}) {
    std::string command;
    for (const std::string& word : program(ranks) + small.training("on" + std::to_string(ranks))) {
      command += "'" + word + "' ";
    }
    EXPECT_THAT(run({"script", "--quiet", "--command", command, "/dev/null"}).out,
                ContainsRegex("\r.\\[K" + line + "\r"))
        << ranks;
  }
}

TEST_F(Train, ThreadsMatchTheBindingAndIdleCoresAreNamed) {
  if (std::stoi(run({"env", "-u", "OMP_NUM_THREADS", "nproc"}).out) < 2) {
    GTEST_SKIP() << "there is only one core";
  }
  const Words bound = {"mpirun", "--allow-run-as-root", "-np", "1", "--bind-to", "hwthread"};
  EXPECT_THAT(run(bound + program() + small.training("run") + Words{"--threads", "auto"}),
              Exits(0, "threads in each: 1\n", "stay idle", "--bind-to none"));
}

}  // namespace
}  // namespace heddle
