/// train.optimizer muon, where matrices are fused, frozen and sharded unevenly. AnyConfig checks it too.
#include "io/models/model_files.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

const Words muon{"--train.optimizer", "muon"};

TEST(Muon, GivesTheWeightsOfOneProcessOnUnevenShardsAndResumesOnAnotherLayout) {
  const SmallRun small;
  const Words recipe =
      muon + Words{"--train.freeze", "decoder/0/*/key/weight", "--train.weight-decay", "0.1"};
  const Metrics alone = small.train("alone", recipe + until_step(4));
  small.train("split", recipe + until_step(2) + Words{"--parallel.tensor", "3"}, 6);
  EXPECT_TRUE(same_curve(small.train("split", recipe + until_step(4), 5), alone));
  const auto matrices_of = [&](const std::string& name) {
    Tensors tensors = tensors_of(small.path(name + "/model.h5"));
    std::erase_if(tensors, [](const auto& one) { return !one.first.ends_with("/weight"); });
    return tensors;
  };
  EXPECT_TRUE(same_tensors(matrices_of("split"), matrices_of("alone"), 1e-4, 0));
}

TEST(Muon, InBf16FollowsFp32) {
  const SmallRun small;
  const Words bf16{"--train.precision", "bf16", "--parallel.tensor", "2"};
  EXPECT_TRUE(same_curve(small.train("bf16", muon + bf16, 2), small.train("fp32", muon), 2e-3, 2e-2));
}

TEST(Muon, RaisesTheFormatVersionOfItsCheckpointsAndNotOfItsModel) {
  const SmallRun small;
  small.train("run", muon + until_step(1));
  const Hdf5Reader index(fs::path(small.checkpoint("run", 1)) / checkpoint_index_file,
                         checkpoint_index_format);
  EXPECT_EQ(index.number("format_version"), 2);
  EXPECT_EQ(Hdf5Reader(small.path("run/model.h5"), model_format).number("format_version"), 1);
}

TEST(Muon, TakesOverFromAdamOnlyInANewRun) {
  const SmallRun small;
  small.train("adam", until_step(2));
  const Words allowed = muon + Words{"--allow-changes"};
  EXPECT_THAT(small.attempt("adam", allowed), Exits(2, "train.optimizer cannot change", "--init"));
  EXPECT_THAT(small.attempt("branch", allowed + Words{"--from", small.checkpoint("adam", 2)}),
              Exits(2, "train.optimizer cannot change"));
  EXPECT_THAT(small.attempt("tuned", muon + Words{"--init", small.path("adam")}), Exits(0));
}

}  // namespace
}  // namespace heddle
