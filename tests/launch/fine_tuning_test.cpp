/// Budgets in epochs, the recipe for fine-tuning, the validation of step 0, and what shipped configs yield
/// to.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

using namespace testing;

const Words on_one_core{"--threads", "1", "--device", "cpu", "--train.precision", "fp32"};

Words for_epochs(const std::string& epochs) { return {"--train.epochs", epochs}; }

std::vector<int> validated_steps(const Metrics& metrics) {
  std::vector<int> steps;
  for (const nlohmann::json& line : metrics) {
    if (line.contains("valid_nll")) steps.push_back(line["step"]);
  }
  return steps;
}

TEST(Epochs, EndExactlyWithTheirLastExample) {
  const SmallRun small;
  double tokens = 0;
  for (const nlohmann::json& step : small.train("whole", for_epochs("2")))
    tokens += step["tgt_tokens"].get<double>();
  EXPECT_EQ(tokens, 2 * small.facts("data")["tgt_tokens"].get<double>());
  const Words sampled{"--data.fraction", "0.4", "--data.split-pieces", "0.3", "--train.batch-tokens", "90"};
  EXPECT_EQ(small.train("sampled", for_epochs("3") + sampled).back()["passes"], 3);
}

TEST(Epochs, ThatAreAFractionOrOfAMixtureAreMetToWithinAStep) {
  const SmallRun small;
  const Words mixed{"--data", small.prepare("other", 50, {"--vocab", small.path("data")}), "--data.weights",
                    "1,3"};
  for (const auto& [name, more] : std::map<std::string, Words>{{"one", {}}, {"mixed", mixed}}) {
    const Metrics steps = small.train(name, for_epochs("1.5") + more);
    EXPECT_NEAR(steps.back()["passes"], 1.5, 0.7 * steps.front()["passes"].get<double>()) << name;
  }
  EXPECT_THAT(small.train("least", for_epochs("1e-6")), SizeIs(1));
}

TEST(Epochs, AreRaisedToTheBitsOfALongerRun) {
  const SmallRun small;
  small.train("whole", for_epochs("2"));
  small.train("parts", for_epochs("1"));
  const Words resume{"train", "--out", small.path("parts")};
  EXPECT_THAT(run(program() + resume), Exits(0, "raise --train.epochs"));
  output_of(resume + for_epochs("2"));
  EXPECT_TRUE(small.same_model("parts", "whole"));
  EXPECT_THAT(run(program() + resume + for_epochs("3") + until_step(99)),
              Exits(2, "train.steps and train.epochs"));
}

class FineTune : public Test {
 protected:
  FineTune()
      : parent(small.train("parent", {"--model.norm-epsilon", "1e-3", "--model.final-dropout", "0.2"})) {}

  Words tuning(const std::string& name) const {
    return Words{"train", "--init",        small.path("parent"), "--data", small.path("data"),
                 "--out", small.path(name)} +
           on_one_core;
  }
  Metrics tune(const std::string& name, const Words& more = {}) const {
    output_of(tuning(name) + more);
    return small.metrics(name);
  }
  std::string config_of(const std::string& name) const { return contents(small.path(name + "/config.ini")); }

  SmallRun small;
  Metrics parent;
};

TEST_F(FineTune, WithNoBudgetTakesTheRecipeOfThreeEpochs) {
  const Metrics log = tune("plain");
  const auto steps = static_cast<int>(log.size()) - 1;
  EXPECT_EQ(log.back()["passes"], 3);
  EXPECT_NEAR(steps, 75, 8) << "batches of 8 of the 200 examples";
  const int warmup = (steps + 9) / 10;
  EXPECT_DOUBLE_EQ(log[warmup]["lr"], 0.025 / 30);
  EXPECT_DOUBLE_EQ(log[steps - 1]["lr"], 0.025 / 30 / (steps - warmup));
  EXPECT_EQ(log[1]["loss"], log[1]["nll"]);
  const int epoch = (steps + 2) / 3;
  EXPECT_THAT(validated_steps(log), ElementsAre(0, epoch, 2 * epoch, steps));
  EXPECT_LT(log.back()["valid_nll"], log.front()["valid_nll"]);
  EXPECT_TRUE(tensors_of(small.path("plain/model.h5")) == tensors_of(small.checkpoint("plain", steps)));

  tune("named", {"--config", "fine-tune"});
  EXPECT_TRUE(small.same_model("named", "plain"));
}

TEST_F(FineTune, StoppedAtOnceResumesToTheSameBitsWithStepZeroOnce) {
  const Metrics whole = tune("whole", for_epochs("0.5"));
  std::filesystem::create_directory(small.path("parts"));
  small.folder().write("parts/STOP", "");
  ASSERT_THAT(run(program() + tuning("parts") + for_epochs("0.5")), Exits(75, "step 0  validation loss"));
  std::filesystem::remove_all(small.path("parts/checkpoints"));
  small.folder().write("parts/STOP", "");
  ASSERT_THAT(run(program() + tuning("parts") + for_epochs("0.5")), Exits(75, "begins again"));
  output_of({"train", "--out", small.path("parts")});
  EXPECT_TRUE(same_curve(small.metrics("parts"), whole, 0, 0));
  EXPECT_TRUE(small.same_model("parts", "whole"));
}

TEST_F(FineTune, IsRefusedWithoutAModel) {
  EXPECT_THAT(
      run_heddle({"train", "--config=fine-tune", "--data", small.path("data"), "--out", small.path("new")}),
      Exits(2, "name one with --init"));
  tune("new", until_step(1));
}

TEST_F(FineTune, KeepsItsWarmUpWhenItsBudgetIsRaised) {
  tune("run", until_step(11) + Words{"--train.batch-tokens", "50"});
  EXPECT_DOUBLE_EQ(tune("run", until_step(32)).back()["lr"], 0.025 / 30 * std::sqrt(2.0 / 32));
  EXPECT_THAT(run(program() + tuning("run")), Exits(0, "nothing left to do"));
}

TEST_F(FineTune, ValidatesTheGivenWeightsFirstWhichAreNeverTheBest) {
  const Words harmful{"--train.learning-rate", "1", "--valid.every", "1", "--valid.patience", "9"};
  const Metrics log = tune("run", harmful + until_step(1));
  ASSERT_THAT(log, SizeIs(2));
  EXPECT_EQ(log[0].size(), 3);
  EXPECT_NEAR(log[0]["valid_nll"], parent.back()["valid_nll"], 1e-5);
  ASSERT_GT(log[1]["valid_nll"], log[0]["valid_nll"]);
  EXPECT_EQ(small.facts("run")["best"]["step"], 1);
  output_of({"report", small.path("run"), "--out", small.path("run.html")});
  EXPECT_THAT(contents(small.path("run.html")), HasSubstr("initial valid_nll"));

  EXPECT_THAT(validated_steps(parent), ElementsAre(10));
  EXPECT_THAT(validated_steps(tune("off", until_step(1) + Words{"--valid.at-start", "false"})),
              ElementsAre(1));
  const Metrics random = small.train(
      "random", {"--valid.at-start", "true", "--model.norm-epsilon", "1e-3", "--model.final-dropout", "0.2"});
  EXPECT_THAT(validated_steps(random), ElementsAre(0, 10));
  EXPECT_TRUE(small.same_model("random", "parent"));
}

TEST_F(FineTune, TakesFromAShippedConfigItsRecipeAndNotItsModel) {
  const Words brief{"--train.steps", "1", "--train.batch-tokens", "50"};
  ASSERT_THAT(run(program() + tuning("run") + brief + Words{"--config", "t5-small", "--config", "tiny"}),
              Exits(0, "the model keeps its own", "model.d-model"));
  EXPECT_THAT(config_of("run"), AllOf(HasSubstr("\nd-model = 30\n"), HasSubstr("\nnorm-epsilon = 0.001\n"),
                                      HasSubstr("\nfinal-dropout = 0.2\n"), HasSubstr("\ndropout = 0.3\n"),
                                      HasSubstr("\nwarmup = 2000\n")));
  EXPECT_THAT(run(program() + tuning("own") + Words{"--config", in_source("configs/tiny.ini")}),
              Exits(2, "model.d-model was 30 and is now 128"));
}

TEST_F(FineTune, IsSweptWithScoresThatLeaveOutStepZero) {
  Words sweep = tuning("sweep") + Words{"--vary",         "train.learning-rate=1e-3,1",
                                        "--train.epochs", "0.2",
                                        "--valid.bleu",   "false",
                                        "--config",       "fine-tune"};
  sweep.front() = "sweep";
  const Outcome first = run(program() + sweep);
  const std::vector<ResultRow> rows = small.results("sweep");
  ASSERT_THAT(rows, SizeIs(2)) << first.err;
  for (const ResultRow& row : rows) {
    const Metrics log = small.metrics("sweep/" + row.at("name"));
    EXPECT_EQ(log.front()["step"], 0);
    EXPECT_EQ(row.at("steps"), std::to_string(log.size() - 1));
    EXPECT_NEAR(std::stod(row.at("valid_nll")), log.back()["valid_nll"], 1e-3);
  }
  EXPECT_THAT(run(program() + sweep).err, AllOf(HasSubstr("skipping"), Not(HasSubstr("fine-tuning"))));
}

TEST(ShippedConfig, YieldsToARunThatIsResumedOrBranchedButOwnFilesAndFlagsDoNot) {
  const SmallRun small;
  const Metrics whole = small.train("whole", until_step(3));
  small.train("run", until_step(1));
  const Words shipped =
      Words{"train", "--config", "llama-small", "--data", small.path("data")} + until_step(3);
  output_of(shipped + Words{"--from", small.path("run"), "--out", small.path("branch")});
  EXPECT_TRUE(small.same_model("branch", "whole"));
  const Words resume = program() + shipped + Words{"--out", small.path("run")};
  EXPECT_THAT(run(resume + Words{"--model.norm-type", "rms"}), Exits(2, "model.norm-type was layer"));
  EXPECT_THAT(run(resume + Words{"--config", small.folder().write("own.ini", "train.warmup = 7\n")}),
              Exits(2, "train.warmup was 10 and is now 7"));
  EXPECT_THAT(run(resume), Exits(0, "the run keeps its own", "train.warmup"));
  EXPECT_TRUE(small.same_model("run", "whole"));
}

int64_t parameters_of(const Words& flags) {
  return nlohmann::json::parse(
      output_of(Words{"plan", "--gpu", "h100", "--ranks", "1", "--json"} + flags))["parameters"];
}

/// As transformers counts them, for BERT in BertForMaskedLM.
TEST(ShippedConfig, HasItsOriginalsNumberOfParameters) {
  EXPECT_EQ(parameters_of({"--config", "gpt2-small", "--vocab-size", "50257"}), 124'439'808);
  EXPECT_EQ(parameters_of({"--config", "bert-base", "--vocab-size", "30522"}), 109'514'298);
  EXPECT_EQ(parameters_of({"--config", "t5-small", "--vocab-size", "32128"}), 60'506'624);
  EXPECT_EQ(parameters_of({"--config", "llama-small", "--vocab-size", "49152"}), 134'515'008);
}

TEST(ShippedConfig, LowersItsKeyHeadsToSuitOtherHeads) {
  const Words tiny{"--config", "llama-small", "--config", "tiny-text"};
  EXPECT_EQ(parameters_of(tiny), parameters_of(tiny + Words{"--model.kv-heads", "2"}));
  EXPECT_THAT(run_heddle(Words{"plan", "--gpu", "h100", "--model.kv-heads", "3"} + tiny),
              Exits(2, "no multiple"));
}

}  // namespace
}  // namespace heddle
