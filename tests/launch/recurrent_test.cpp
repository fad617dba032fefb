/// The LSTMs, with and without attention, through the program.
#include "tests/support/mock_slurm.hpp"

namespace heddle {
namespace {

using namespace testing;

constexpr const char* small_lstm = R"(
[model]
encoder-layers = 2
decoder-layers = 3
d-model = 31
[train]
steps = 10
batch-tokens = 300
micro-batch-tokens = 70
precision = fp32
warmup = 10
learning-rate = 0.003
schedule = inverse-sqrt
[machine]
threads = 1
)";

/// Its small.ini has no setting of Transformers.
class LstmRun : public SmallRun {
 public:
  explicit LstmRun(const std::string& config) {
    folder().write("small.ini", contents(in_source("configs/" + config + ".ini")));
    settings = {"--config", folder().write("lstm.ini", small_lstm)};
  }

  Metrics train(const std::string& name, const Words& more = {}, int ranks = 1) const {
    return SmallRun::train(name, settings + more, ranks);
  }

  Words settings;
};

const Words both_lstms{"rnn", "rnn-attention"};

void expect_the_run_of_one_process(const std::string& config,
                                   const std::vector<std::pair<int, Words>>& layouts,
                                   const Words& both = {}) {
  const LstmRun small(config);
  const Words settings = both + Words{"--valid.every=4", "--checkpoint.every=1", "--checkpoint.keep=10"};
  const Metrics alone = small.train("alone", settings);
  for (const auto& [ranks, layout] : layouts) {
    SCOPED_TRACE(config + PrintToString(layout));
    fs::remove_all(small.path("split"));
    EXPECT_TRUE(same_curve(small.train("split", settings + layout, ranks), alone));
    EXPECT_TRUE(same_tensors(small.first_gradients("split"), small.first_gradients("alone"), 1e-4, 1e-7));
  }
}

TEST(Recurrent, TrainsAlikeOnTwoRanksAndWithAnyMicroBatch) {
  for (const std::string& config : both_lstms) {
    expect_the_run_of_one_process(config, {{2, {"--parallel.data=2"}},
                                           {2, {"--parallel.pipeline=2"}},
                                           {1, {"--train.micro-batch-tokens=1", "--train.recompute"}}});
  }
}

TEST(RecurrentOnRanks, TrainsAlikeOnEverySchedule) {
  for (const std::string& config : both_lstms) {
    expect_the_run_of_one_process(config,
                                  {{7, {"--parallel.pipeline=7"}},
                                   {3, {"--parallel.pipeline=3", "--parallel.schedule=zero-bubble"}},
                                   {4, {"--parallel.pipeline=2", "--parallel.schedule=interleaved"}},
                                   {4, {"--parallel.pipeline=2", "--parallel.zero=3", "--train.recompute"}}});
  }
}

TEST(RecurrentOnRanks, TrainsAlikeWithMuonAndRDrop) {
  expect_the_run_of_one_process(
      "rnn-attention", {{3, {"--parallel.data=3", "--parallel.zero=3"}}, {2, {"--parallel.pipeline=2"}}},
      {"--train.optimizer=muon", "--train.r-drop=1", "--model.norm=post"});
}

TEST(Recurrent, LeavesFrozenWeightsAlone) {
  const LstmRun small("rnn-attention");
  const Words frozen{"--train.freeze=*/recurrent/weight,*/scorer"};
  small.train("begun", frozen + until_step(1));
  small.train("run", frozen + until_step(3));
  const Tensors begun = tensors_of(small.path("begun/model.h5"));
  for (const auto& [name, values] : tensors_of(small.path("run/model.h5")))
    EXPECT_EQ(values == begun.at(name), name.ends_with("/recurrent/weight") || name.ends_with("/scorer"))
        << name;
}

TEST(Recurrent, ResumesWithTheSameBits) {
  for (const std::string& config : both_lstms) {
    const LstmRun small(config);
    small.train("run", {"--train.precision=bf16", "--train.steps=4"});
    small.train("run", {"--train.precision=bf16"});
    small.train("unbroken", {"--train.precision=bf16"});
    EXPECT_TRUE(small.same_model("run", "unbroken")) << config;
  }
}

TEST(Recurrent, ABeamKeepsEachHypothesisItsOwnState) {
  for (const std::string& config : both_lstms) {
    const LstmRun small(config);
    small.train("run", {"--train.steps=60", "--train.learning-rate=0.02"});
    const Words sources = lines_of(contents(small.path("valid.src")));
    const Words translating{"translate",  small.path("run"),    "--input",         small.path("valid.src"),
                            "--n-best=3", "--length-penalty=0", "--precision=fp32"};
    std::string repeated;
    std::string translations;
    std::vector<double> scores;
    for (const std::string& line : lines_of(output_of(translating))) {
      const std::vector<double> numbers = numbers_in(line);
      repeated += sources.at(std::lround(numbers.at(0)) - 1) + '\n';
      translations += line.substr(line.rfind('\t') + 1) + '\n';
      scores.push_back(numbers.at(1));
    }
    ASSERT_EQ(scores.size(), 3 * sources.size());
    EXPECT_THAT(
        numbers_in(output_of({"score", small.path("run"), "--src", small.folder().write("src", repeated),
                              "--tgt", small.folder().write("tgt", translations), "--precision=fp32"})),
        Pointwise(DoubleNear(1e-3), scores))
        << config;
  }
}

TEST(Recurrent, ValidatesWithABeamThroughAPipeline) {
  const LstmRun small("rnn-attention");
  small.train("run", {"--train.steps=40", "--train.learning-rate=0.02"});
  small.train("run",
              {"--train.steps=41", "--train.learning-rate=0.02", "--valid.bleu", "--parallel.pipeline=3"}, 3);
  EXPECT_EQ(
      contents(small.path("run/validation/step-41.txt")),
      output_of({"translate", small.path("run"), "--input", small.path("valid.src"), "--precision=fp32"}));
}

TEST(Recurrent, RefusesByNameWhatItCannotDo) {
  const LstmRun small("rnn");
  small.train("run", until_step(1));
  const std::string model = small.path("run");
  const Words planning{"plan", "--config=rnn", "--data", small.path("data")};
  EXPECT_THAT(small.attempt("new", {"--parallel.tensor=2"}, 2),
              Exits(2, "model.block lstm has no tensor parallelism"));
  EXPECT_THAT(run(program(2) + Words{"translate", model, "--parallel.tensor=2"}),
              Exits(2, "model.block lstm has no tensor parallelism"));
  EXPECT_THAT(small.attempt("new", {"--device=cuda"}), Exits(2, "model.block lstm runs only on CPUs"));
  EXPECT_THAT(run_heddle({"translate", model, "--device=cuda"}),
              Exits(2, "model.block lstm runs only on CPUs"));
  EXPECT_THAT(run_heddle(planning + Words{"--gpu=h100"}), Exits(2, "model.block lstm runs only on CPUs"));
  EXPECT_THAT(run_heddle({"export", model, "--out", small.path("exported")}),
              Exits(2, "cannot be exported", "model.block lstm"));
  EXPECT_THAT(run_heddle({"translate", model, "--attention", small.path("maps.html")}),
              Exits(2, "model.block lstm has none"));
  for (const auto& [key, value] : {std::pair<std::string, std::string>("model.d-ff", "99"),
                                   {"model.positions", "rotary"},
                                   {"model.parametrization", "mup"}})
    EXPECT_THAT(small.attempt("new", {"--" + key, value}),
                Exits(2, key + ' ' + value + " is for Transformers"));
  EXPECT_THAT(small.attempt("new", {"--model.kind=decoder"}),
              Exits(2, "model.block lstm is an encoder-decoder"));
  for (const char* name : {"new", "exported", "maps.html"})
    EXPECT_FALSE(fs::exists(small.path(name))) << name;
}

TEST(Recurrent, IsSweptOverWidthsAndBesideATransformerOfItsSize) {
  const SmallRun small;
  const Words brief{
      "--data",     small.path("data"), "--train.steps=1", "--train.batch-tokens=50", "--valid.bleu=false",
      "--threads=1"};
  output_of(Words{"sweep", "--config=rnn", "--vary=width=5,9", "--out", small.path("widths")} + brief);
  EXPECT_THAT(small.results("widths"), AllOf(SizeIs(2), Each(Contains(testing::Pair("status", "done")))));

  output_of(Words{"sweep", "--file=generations", "--out", small.path("three")} + brief);
  std::vector<double> sizes;
  for (const ResultRow& row : small.results("three")) sizes.push_back(std::stod(row.at("parameters")));
  EXPECT_THAT(sizes, AllOf(SizeIs(3), Each(DoubleNear(sizes.back(), 0.04 * sizes.back()))));
  EXPECT_THAT(small.results("three"), ElementsAre(Contains(testing::Pair("model.heads", "")), _,
                                                  Contains(testing::Pair("model.heads", "4"))));
  output_of({"report", small.path("three"), "--out", small.path("three.html")});
  EXPECT_THAT(contents(small.path("three.html")), Not(HasSubstr("scaling law")));
}

using RecurrentJob = WithMockSlurm;

TEST_F(RecurrentJob, IsPlannedAndSubmittedOnCpusAndNeverOnGpus) {
  const Words training{"--",    "train",          "--config=rnn-attention", "--data", small.path("data"),
                       "--out", small.path("run")};
  const Outcome on_cpus = submit_command(Words{"--dry-run", "--nodes=2", "--ranks-per-node=2"} + training);
  EXPECT_THAT(on_cpus, Exits(0, "a forecast for 4 x CPU", "--parallel.tensor 1"));
  EXPECT_THAT(on_cpus.out, Not(HasSubstr("--gpus")));
  EXPECT_THAT(submit_command(Words{"--gpus-per-node=2"} + training),
              Exits(2, "model.block lstm-attention runs only on CPUs"));
  EXPECT_THAT(calls("sbatch"), IsEmpty());
}

}  // namespace
}  // namespace heddle
