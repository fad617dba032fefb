/// Any layout gives the same run.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

struct Variant {
  std::string name;
  int ranks;
  Words layout;
  Words both = {};  ///< for one process too
};

std::ostream& operator<<(std::ostream& stream, const Variant& variant) { return stream << variant.name; }

Words stages(const std::string& count, const std::string& schedule) {
  return {"--parallel.pipeline", count, "--parallel.schedule", schedule};
}

const Words zero3 = {"--parallel.zero", "3"};

const Words every_option = {"--model.norm",      "pre",     "--model.activation",    "gelu",
                            "--model.positions", "learned", "--model.max-positions", "29",
                            "--train.clip-norm", "0.5"};

struct Course {
  Metrics curve;
  Tensors first_gradients;
};

/// A second run of one step is cheaper than a checkpoint of every step.
Course course_of(const SmallRun& small, const std::string& name, const Words& flags, int ranks = 1) {
  small.train(name + "-begun", flags + Words{"--train.steps", "1"}, ranks);
  return {small.train(name, flags, ranks), small.first_gradients(name + "-begun")};
}

class Layouts : public testing::TestWithParam<Variant> {};

TEST_P(Layouts, GiveTheLossesAndGradientsOfOneProcess) {
  const SmallRun small;
  const Words both = Words{"--valid.every", "4"} + GetParam().both;
  const Course alone = course_of(small, "alone", both);
  const Course split = course_of(small, "split", both + GetParam().layout, GetParam().ranks);
  EXPECT_TRUE(same_curve(split.curve, alone.curve));
  EXPECT_TRUE(same_tensors(split.first_gradients, alone.first_gradients, 1e-4, 1e-7));
}

INSTANTIATE_TEST_SUITE_P(
    All, Layouts,
    testing::Values(
        Variant{"data2", 2, {}}, Variant{"data3", 3, {"--parallel.data", "3"}},
        Variant{"tensor2", 2, {"--parallel.tensor", "2"}}, Variant{"tensor3", 3, {"--parallel.tensor", "3"}},
        Variant{"pipeline2", 2, {"--parallel.pipeline", "2"}},
        Variant{"pipeline3", 3, {"--parallel.pipeline", "3"}},
        Variant{"a_stage_for_each_block", 7, {"--parallel.pipeline", "7"}},
        Variant{"all_three", 8, two_by_two},
        Variant{"all_three_with_every_option", 8, two_by_two, every_option},
        Variant{
            "fewer_sentences_than_replicas", 6, {"--parallel.pipeline", "2"}, {"--train.batch-tokens", "8"}},
        Variant{"one_forward_one_backward", 3, stages("3", "1f1b")},
        Variant{"interleaved", 3, stages("3", "interleaved")},
        Variant{"three_chunks_on_all_three", 8, two_by_two + Words{"--parallel.chunks", "3"}, every_option},
        Variant{
            "interleaved_with_idle_replicas", 6, stages("2", "interleaved"), {"--train.batch-tokens", "20"}},
        Variant{"cut_by_hand", 3, stages("3", "zero-bubble") + Words{"--parallel.cuts", "encoder/0, loss"}},
        Variant{"recomputing", 4, two_by_two + Words{"--train.recompute"}, every_option},
        Variant{"without_overlap", 4, stages("2", "interleaved") + Words{"--parallel.overlap", "off"}},
        Variant{"too_many_tokens_to_send_their_embeddings_apart", 2, {}, {"--train.batch-tokens", "400"}},
        Variant{"zero3", 3, zero3},
        Variant{"zero3_with_unequal_micro_batches",
                4,
                zero3 + Words{"--train.micro-batch-tokens", "1"},
                {"--train.batch-tokens", "30"}},
        Variant{"zero3_on_all_three", 8, zero3 + two_by_two, every_option},
        Variant{"zero3_and_muon_recomputing_on_all_three",
                8,
                zero3 + two_by_two + Words{"--train.recompute"},
                {"--train.optimizer", "muon"}},
        Variant{"zero3_interleaved_with_idle_replicas",
                6,
                zero3 + stages("2", "interleaved"),
                {"--train.batch-tokens", "20"}},
        Variant{"zero3_zero_bubble_with_idle_replicas",
                6,
                zero3 + stages("2", "zero-bubble"),
                {"--train.batch-tokens", "20"}},
        Variant{"micro_batches_of_one_pair", 1, {"--train.micro-batch-tokens", "1"}},
        Variant{"one_micro_batch", 1, {"--train.micro-batch-tokens", "100000"}},
        Variant{"three_threads", 1, {"--threads", "3"}}),
    testing::PrintToStringParamName());

TEST(AnyConfig, GivesTheRunOfOneProcessOnAllThreeAxesAndResumesToTheSameBits) {
  for (const std::string& file : configs_to_check()) {
    SCOPED_TRACE(file);
    const SmallRun small(SmallRun::data_for(file));
    const Words grid = small.like(file) + two_by_two;
    const Course alone = course_of(small, "alone", small.like(file));
    const Course split = course_of(small, "split", grid, 8);
    EXPECT_TRUE(same_curve(split.curve, alone.curve));
    EXPECT_TRUE(same_tensors(split.first_gradients, alone.first_gradients, 1e-4, 1e-7));
    small.train("split-begun", grid, 8);
    EXPECT_TRUE(tensors_of(small.checkpoint("split-begun", 10)) == tensors_of(small.checkpoint("split", 10)));
    EXPECT_TRUE(same_curve(small.train("sharded", small.like(file) + zero3, 2), alone.curve));
  }
}

TEST(Layout, OverlapSchedulesAndRecomputingChangeNoBit) {
  const SmallRun small;
  const Words grid = {"--parallel.pipeline", "2",   "--parallel.cuts", "decoder/1",
                      "--train.precision",   "bf16"};
  const Metrics plain =
      small.train("plain", grid + Words{"--parallel.schedule=1f1b", "--parallel.overlap=false"}, 4);
  for (const std::string change : {"--parallel.schedule=zero-bubble", "--train.recompute"}) {
    EXPECT_TRUE(same_curve(small.train(change, grid + Words{change}, 4), plain, 0, 0)) << change;
    EXPECT_EQ(tensors_of(small.checkpoint(change, 10)), tensors_of(small.checkpoint("plain", 10))) << change;
  }
}

TEST(Layout, OverlapChangesNoBitOfTensorGroupsOrOfTheEmbeddingsGradient) {
  const SmallRun small;
  for (const std::string overlap : {"true", "false"})
    small.train(overlap, {"--parallel.tensor", "2", "--parallel.overlap", overlap, "--train.steps", "4"}, 4);
  EXPECT_TRUE(small.same_model("true", "false"));
}

TEST(Layout, GradientsThatTravelInBf16AreRoundedAndNoMore) {
  const SmallRun small;
  const Words grid = {"--parallel.pipeline", "2"};
  const Course wide = course_of(small, "wide", grid, 4);
  const Course narrow = course_of(small, "narrow", grid + Words{"--parallel.gradients", "bf16"}, 4);
  EXPECT_TRUE(same_curve(narrow.curve, wide.curve, 1e-3, 1e-2));
  EXPECT_TRUE(same_tensors(narrow.first_gradients, wide.first_gradients, 2e-2, 1e-7));
  EXPECT_FALSE(same_tensors(narrow.first_gradients, wide.first_gradients, 1e-4, 1e-7));
  const Course sharded = course_of(small, "sharded", zero3 + Words{"--parallel.gradients", "bf16"}, 2);
  EXPECT_TRUE(same_tensors(sharded.first_gradients, wide.first_gradients, 2e-2, 1e-7));
}

TEST(Layout, CutsByHandAreTakenOrRefusedWithTheCause) {
  const SmallRun small;
  const auto cut = [&](const std::string& cuts, const Words& more = {}) {
    return run(program(2) + small.training("run") +
               Words{"--parallel.pipeline", "2", "--parallel.cuts", cuts} + more);
  };
  EXPECT_THAT(cut("decoder/3"), Exits(2, "'decoder/3'", "decoder/0 to decoder/2"));
  EXPECT_THAT(cut("loss,decoder/0,decoder/1"), Exits(2, "'decoder/0' is out of order"));
  EXPECT_THAT(cut("encoder/1,loss"), Exits(2, "parallel.cuts names 2", "needs 1"));
  EXPECT_THAT(cut("loss", {"--parallel.schedule", "zero-bubble", "--train.recompute"}),
              Exits(2, "choose one of them"));
  EXPECT_THAT(cut("encoder/1"), Exits(0, "stages: embedding, encoder 0 | encoder 1, decoder 0-2, loss"));
  EXPECT_THAT(small.attempt("run", {"--parallel.pipeline", "3", "--train.steps", "11"}, 3),
              Exits(0, "resuming"));
}

TEST(Layout, AScheduleThatTheRunHadDoesNotStandInTheWayOfAnother) {
  const SmallRun small;
  const std::vector<std::pair<int, Words>> jobs = {
      {2, stages("2", "interleaved")},
      {4, {"--parallel.pipeline", "4"}},
      {2, {"--parallel.pipeline", "2", "--parallel.chunks", "3"}},
      {2, {"--parallel.schedule", "zero-bubble"}},
      {2, {"--train.recompute"}}};
  int steps = 0;
  for (const auto& [ranks, flags] : jobs)
    small.train("run", flags + Words{"--train.steps", std::to_string(steps += 2)}, ranks);
  const Metrics alone = small.train("alone");
  EXPECT_TRUE(same_curve(small.metrics("run"), alone));
}

TEST(Layout, Bf16FollowsFp32AloneAndSplit) {
  const SmallRun small;
  const Words bf16 = {"--train.precision", "bf16"};
  const Metrics exact = small.train("fp32");
  const Metrics alone = small.train("alone", bf16);
  EXPECT_NE(alone[0]["loss"], exact[0]["loss"]);
  EXPECT_TRUE(same_curve(alone, exact, 2e-3, 2e-2));
  EXPECT_TRUE(same_curve(small.train("split", bf16 + two_by_two, 8), exact, 2e-3, 2e-2));
}

TEST(Layout, Bf16WorksOnACpuWithOnlyAvx2) {
  const SmallRun small;
  const Words capped = Words{"env", "ONEDNN_MAX_CPU_ISA=AVX2"} + program();
  ASSERT_THAT(run(capped + small.training("auto") + Words{"--train.precision", "auto"}), Exits(0, "in fp32"));
  ASSERT_THAT(run(capped + small.training("bf16") + Words{"--train.precision", "bf16"}), Exits(0, "in bf16"));
  EXPECT_TRUE(same_curve(small.metrics("bf16"), small.metrics("auto"), 2e-3, 2e-2));
}

TEST(Layout, OneThatDoesNotFitIsRefusedOnce) {
  const SmallRun small;
  const Outcome outcome = small.attempt("run", {"--parallel.tensor", "2"}, 3);
  EXPECT_THAT(outcome, Exits(2, "parallel.tensor 2", "the job has 3"));
  EXPECT_EQ(outcome.err.find("heddle:"), outcome.err.rfind("heddle:"));
  EXPECT_THAT(small.attempt("run", {"--parallel.tensor", "2", "--model.heads", "1"}, 2),
              Exits(2, "model.heads is 1"));
}

TEST(Layout, RanksThatSeeOtherSettingsOrDataAreRefused) {
  const SmallRun small;
  const Words first = {in_source("tests/support/any-mpirun"), "-np", "1"};
  const Words both = first + program() + small.training("run") + Words{":", "-np", "1"} + program();
  EXPECT_THAT(run(both + small.training("run") + Words{"--train.seed", "2"}),
              Exits(2, "train.seed is 1 on rank 0 but 2 on rank 1"));
  const std::string other = small.prepare("other", 150, {"--vocab", small.path("data")});
  EXPECT_THAT(run(both + Words{"train", "--config", small.path("small.ini"), "--data", other, "--out",
                               small.path("run")}),
              Exits(2, "rank 0 has the dataset", "rank 1"));
}

}  // namespace
}  // namespace heddle
