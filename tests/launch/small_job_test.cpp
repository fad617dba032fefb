/// The commands of one short job from end to end. `tests/run --sanitize` runs this under the sanitizers.
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

TEST(SmallJob, TrainsAndResumesAlongEachAxisAndThenTranslates) {
  const SmallRun small;
  const Words settings = {"--checkpoint.every",     "1", "--checkpoint.average",   "2",
                          "--model.encoder-layers", "1", "--model.decoder-layers", "1",
                          "--train.batch-tokens",   "80"};
  small.train("run", settings + until_step(2) + Words{"--parallel.tensor", "2", "--parallel.pipeline", "2"},
              4);
  const Metrics resumed = small.train("run", settings + until_step(3) + Words{"--parallel.data", "2"}, 2);
  EXPECT_TRUE(same_curve(resumed, small.train("alone", settings + until_step(3))));

  const Words translate = {"translate", small.path("run"), "--device", "cpu", "--threads",
                           "1",         "--extra-length",  "2"};
  const std::string text = "ba di\n\nku\n";
  EXPECT_EQ(output_of(translate + Words{"--parallel.tensor", "2"}, text, 2), output_of(translate, text));
}

}  // namespace
}  // namespace heddle
