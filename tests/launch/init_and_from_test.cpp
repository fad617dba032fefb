/// Runs that begin from another: --init and --from.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

namespace fs = std::filesystem;

class Origin : public testing::Test {
 protected:
  Origin() : parent(small.train("parent", {"--checkpoint.every", "2", "--checkpoint.keep", "5"})) {}

  /// With no config of its own.
  Outcome begin(const Words& more, const std::string& data = "data", int ranks = 1) const {
    return run(program(ranks) + Words{"train", "--data", small.path(data), "--out", small.path("child")} +
               more);
  }

  SmallRun small;
  Metrics parent;
  const Words init = {"--init", small.path("parent"), "--train.batch-tokens", "300", "--device", "cpu"};
  const Words from = {"--from", small.checkpoint("parent", 2)};
};

TEST_F(Origin, InitTakesTheShapeAndWeightsAndNothingElse) {
  small.prepare("other", 50, {"--vocab", small.path("parent")});
  const Words standing_still = {"--train.learning-rate", "0", "--parallel.tensor", "2"};
  ASSERT_THAT(begin(init + standing_still + until_step(1), "other", 2), Exits(0, "fine-tuning"));
  EXPECT_TRUE(tensors_of(small.path("child/model.h5")) == tensors_of(small.path("parent/model.h5")));
  EXPECT_EQ(small.facts("child")["settings"], small.facts("parent")["settings"]);
  EXPECT_EQ(small.facts("child")["best"]["step"], 1);

  // The moments of a first step are 0.1 g and 0.02 g^2.
  const std::vector<float> first = tensors_of(small.checkpoint("child", 1), "adam/first/").at("embedding");
  const std::vector<float> second = tensors_of(small.checkpoint("child", 1), "adam/second/").at("embedding");
  for (size_t i = 0; i < first.size(); ++i) ASSERT_NEAR(second[i], 2 * first[i] * first[i], 1e-4 * second[i]);
}

TEST_F(Origin, TheSameCommandResumesOnceTheModelIsGone) {
  ASSERT_THAT(begin(init + until_step(2)), Exits(0));
  EXPECT_THAT(begin({"--init", small.path("parent/model.h5")}),
              Exits(2, "holds a run that began with --init"));
  fs::remove_all(small.path("parent"));
  EXPECT_THAT(begin(init + until_step(4)), Exits(0, "resuming from " + small.checkpoint("child", 2)));
}

TEST_F(Origin, ARunWithNoCheckpointYetNeverRestartsFromRandomWeights) {
  {
    const Process killed(program() + small.training("child") + init + until_step(1000000));
    small.wait_for_steps("child", 1);
  }
  EXPECT_THAT(run(program() + small.training("child")), Exits(2, "began with --init", "give that again"));
  EXPECT_THAT(begin(init + until_step(1)), Exits(0, "fine-tuning"));
}

TEST_F(Origin, TheSameCommandResumesOnceAllHasMoved) {
  ASSERT_THAT(begin(init + until_step(1)), Exits(0));
  fs::create_directory(small.path("moved"));
  fs::rename(small.path("child"), small.path("moved/child"));
  EXPECT_THAT(run(program() +
                  Words{"train", "--data", small.path("data"), "--out", small.path("moved/child"), "--init",
                        small.path("moved/parent")} +
                  until_step(2)),
              Exits(0, "resuming"));
}

TEST_F(Origin, RanksThatWouldSkipOtherBatchesAreRefused) {
  const Words branching = program() + small.training("child") + from;
  EXPECT_THAT(run(Words{"mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "1"} + branching +
                  Words{":", "-np", "1"} + branching + Words{"--skip-batches", "1"}),
              Exits(2, "but rank 1 with --from"));
}

TEST_F(Origin, APlanTakesTheShapeFromIt) {
  for (const Words& origin : {Words{"--init", small.path("parent")}, from}) {
    const auto plan = nlohmann::json::parse(
        output_of(Words{"plan", "--gpu", "h100", "--device", "cuda", "--json"} + origin));
    EXPECT_EQ(plan["parameters"], small.facts("parent")["parameters"]);
  }
}

TEST_F(Origin, InitRefusesAnotherShapeAndOtherPiecesOfTheSameNumber) {
  EXPECT_THAT(begin(init + Words{"--model.d-ff", "54"}), Exits(2, "model.d-ff was 53 and is now 54"));
  EXPECT_THAT(begin(init + Words{"--model.layers", "2"}),
              Exits(2, "model.decoder-layers was 3 and is now 2"));
  small.prepare("pieces", 200, {"--vocab-size", "331", "--reserve", "<2ko>"});
  ASSERT_EQ(small.facts("pieces")["vocabulary_size"], small.facts("data")["vocabulary_size"]);
  EXPECT_THAT(begin(init, "pieces"), Exits(2, "another vocabulary", "--vocab"));
  EXPECT_FALSE(fs::exists(small.path("child")));
}

TEST_F(Origin, ABranchThatChangesNothingEndsWithItsParentsBits) {
  ASSERT_THAT(begin(from + until_step(2)), Exits(0, "branching from"));
  const std::string model = contents(small.path("parent/model.h5"));
  fs::remove_all(small.path("parent"));
  ASSERT_THAT(begin(from + until_step(10)), Exits(0, "resuming"));
  EXPECT_TRUE(same_curve(small.metrics("child"), parent, 0, 0));
  EXPECT_TRUE(contents(small.path("child/model.h5")) == model);
}

TEST_F(Origin, ABranchSkipsBatchesOnceAndMayChangeTheRate) {
  const Words changes = from + Words{"--skip-batches", "3", "--train.learning-rate", "0.0005"};
  ASSERT_THAT(begin(changes + until_step(4), "data", 2),
              Exits(0, "train.learning-rate was 0.001 and is now 0.0005"));
  ASSERT_THAT(begin(changes + until_step(7)), Exits(0));
  const Metrics child = small.metrics("child");
  for (int i = 2; i < 7; ++i) {
    EXPECT_EQ(child.at(i)["step"], i + 1);
    EXPECT_EQ(child[i]["src_tokens"], parent[i + 3]["src_tokens"]);
    EXPECT_EQ(child[i]["tgt_tokens"], parent[i + 3]["tgt_tokens"]);
    EXPECT_DOUBLE_EQ(child[i]["lr"], parent[i]["lr"].get<double>() / 2);
  }
  EXPECT_EQ(small.metrics("parent"), parent);
}

TEST_F(Origin, WhatCannotBeBranchedFromIsRefused) {
  EXPECT_THAT(begin({"--from", small.path("parent/model.h5")}), Exits(2, "use --init"));
  EXPECT_THAT(begin({"--from", small.path("nowhere")}), Exits(2, small.path("nowhere")));
  EXPECT_THAT(begin({"--skip-batches", "2"}), Exits(2, "needs --from"));
  EXPECT_THAT(begin(from + init), Exits(2, "either --init or --from"));
  small.prepare("other", 50, {"--vocab", small.path("data")});
  EXPECT_THAT(begin(from, "other"), Exits(2, "another dataset"));
  EXPECT_THAT(run(program() + small.training("parent") + from), Exits(2, "began with random weights"));
  flip_bit(small.checkpoint("parent", 2) + "/rank-00000.h5", 5000);
  EXPECT_THAT(begin(from), Exits(2, "step-2/rank-00000.h5"));
  EXPECT_FALSE(fs::exists(small.path("child")));
}

}  // namespace
}  // namespace heddle
