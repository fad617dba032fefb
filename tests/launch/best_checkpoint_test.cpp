/// The best checkpoint, patience, and the translations that validation keeps.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

namespace fs = std::filesystem;

/// The first step with the highest `sign` times this score.
int best_in(const Metrics& metrics, const std::string& key, double sign) {
  const auto score = [&](const nlohmann::json& line) { return sign * line.value(key, -sign * 1e30); };
  return std::ranges::max(metrics, {}, score)["step"];
}

/// So few pairs are soon learnt by heart, and the validation loss then rises.
class Overfitting : public testing::Test {
 protected:
  Overfitting() { small.prepare("few", 4, {"--vocab", small.path("data")}); }

  Outcome attempt(const std::string& name, const Words& more, int ranks = 1) const {
    return run(program(ranks) +
               Words{"train", "--config", small.path("small.ini"), "--data", small.path("few"), "--out",
                     small.path(name), "--train.learning-rate", "0.01", "--train.steps", "300",
                     "--valid.every", "3", "--checkpoint.every", "2", "--checkpoint.keep", "1"} +
               more);
  }

  SmallRun small;
  const Words patient = {"--valid.patience", "4", "--checkpoint.average", "3"};
};

TEST_F(Overfitting, TheBestCheckpointIsNeverPrunedAndHasALink) {
  ASSERT_THAT(attempt("run", until_step(60)), Exits(0, "the best validation loss"));
  const int best = best_in(small.metrics("run"), "valid_nll", -1);
  EXPECT_THAT(small.saved_steps("run"), testing::ElementsAre(best, 60));
  EXPECT_EQ(small.facts("run")["best"]["step"], best);
  EXPECT_EQ(small.facts("run/best")["step"], best);
  EXPECT_EQ(small.facts("run/model.h5")["step"], 60);
}

TEST_F(Overfitting, PatienceEndsTheRunAndTheModelEndsAtTheBest) {
  ASSERT_THAT(attempt("run", patient, 2), Exits(0, "stopping early"));
  const int best = best_in(small.metrics("run"), "valid_nll", -1);
  EXPECT_EQ(small.steps_logged("run"), best + 4 * 3);
  const int regular = (best - 1) / 2 * 2;
  const nlohmann::json facts = small.facts("run");
  EXPECT_EQ(facts["averaged_steps"], (std::vector{regular - 2, regular, best}));
  EXPECT_EQ(facts["state"], "done");
  fs::remove(small.path("run/status.json"));
  EXPECT_EQ(small.facts("run")["state"], "done");
  EXPECT_THAT(run(program() + Words{"translate", small.path("run")}, "ba\n"), Exits(0, "model.h5"));

  EXPECT_THAT(attempt("run", {}), Exits(0, "nothing left to do", "--valid.patience"));
  EXPECT_THAT(attempt("run", {"--valid.patience", "5"}), Exits(0, "resuming"));
  EXPECT_GT(small.steps_logged("run"), best + 4 * 3);
}

TEST_F(Overfitting, AFinishedModelOutlivesTheCheckpointsThatItWasMadeOf) {
  ASSERT_THAT(attempt("run", patient), Exits(0));
  const std::string model = contents(small.path("run/model.h5"));
  for (const int step : small.facts("run")["averaged_steps"].get<std::vector<int>>()) {
    fs::remove_all(small.checkpoint("run", step));
    EXPECT_THAT(attempt("run", {}), Exits(0, "nothing left to do"));
    EXPECT_TRUE(contents(small.path("run/model.h5")) == model);
  }
  EXPECT_THAT(run_heddle({"inspect", small.path("run"), "--verify"}),
              Exits(2, "the best checkpoint, is missing"));
}

TEST_F(Overfitting, TheBestScoreAndPatienceGoOnAfterAResume) {
  ASSERT_THAT(attempt("unbroken", patient), Exits(0));
  const int64_t end = small.steps_logged("unbroken");
  for (const int64_t last : {end - 6, end - 2, int64_t{300}}) {
    ASSERT_THAT(attempt("run", patient + until_step(last)), Exits(0));
  }
  EXPECT_TRUE(same_curve(small.metrics("run"), small.metrics("unbroken"), 0, 0));
  EXPECT_TRUE(small.same_model("run", "unbroken"));
}

TEST_F(Overfitting, AnotherValidationSetBeginsTheSearchForTheBestAnew) {
  ASSERT_THAT(attempt("run", until_step(60)), Exits(0));
  const auto [sources, targets] = mirrored_text(4, 9);
  small.folder().write("valid.src", sources);
  small.folder().write("valid.tgt", targets);
  fs::remove_all(small.path("few"));
  small.prepare("few", 4, {"--vocab", small.path("data")});
  const int best = small.facts("run")["best"]["step"];
  EXPECT_THAT(attempt("run", until_step(60)), Exits(0, "nothing left to do"));
  EXPECT_EQ(small.facts("run/best")["step"], best);
  EXPECT_THAT(attempt("run", until_step(63)), Exits(0, "no longer counts as the best"));
  EXPECT_EQ(small.facts("run")["best"]["step"], 63);
  EXPECT_THAT(small.saved_steps("run"), testing::ElementsAre(best, 63));
}

TEST_F(Overfitting, ChrfPicksTheBestAndEachValidationsTranslationsAreKept) {
  const Words by_chrf = {"--valid.metric", "chrf", "--valid.beam", "1", "--valid.every", "10"};
  ASSERT_THAT(attempt("run", by_chrf + until_step(30)), Exits(0));
  const Metrics metrics = small.metrics("run");
  EXPECT_EQ(small.facts("run")["best"]["step"], best_in(metrics, "valid_chrf", 1));
  for (const int step : {10, 20, 30}) {
    const std::string kept = small.path("run/validation/step-" + std::to_string(step) + ".txt");
    const auto scores =
        nlohmann::json::parse(output_of({"bleu", kept, "--ref", small.path("valid.tgt"), "--json"}));
    EXPECT_EQ(scores["chrf"], metrics[step - 1]["valid_chrf"]);
  }
  EXPECT_THAT(attempt("run", {"--valid.metric", "bleu"}), Exits(2, "valid.metric was chrf and is now bleu"));
}

TEST(Patience, IsRefusedWithNothingToValidateOn) {
  const SmallRun small;
  output_of({"prepare", "--train-src", small.path("valid.src"), "--train-tgt", small.path("valid.tgt"),
             "--vocab", small.path("data"), "--out", small.path("bare")});
  EXPECT_THAT(run_heddle({"train", "--config", small.path("small.ini"), "--data", small.path("bare"), "--out",
                          small.path("run"), "--valid.patience", "2"}),
              Exits(2, "valid.patience needs a validation set"));
  EXPECT_FALSE(fs::exists(small.path("run")));
}

}  // namespace
}  // namespace heddle
