/// Names that heddle does not know, or knows in another letter case.
#include "launch/options/hints.hpp"

#include "tests/support/program.hpp"

namespace heddle {
namespace {

using namespace testing;

std::string hint_among_a_few(const std::string& name) {
  const Words known = {"threads",     "model.heads",         "model.d-model", "train.steps",
                       "train.flops", "train.learning-rate", "valid.every",   "checkpoint.every"};
  return hint_for(name, known).value_or("none");
}

TEST(Hints, NameTheNearestForASlipAShortenedNameOrAnotherSection) {
  for (const char* typed : {"model.haeds", "heads", "modle.heads", "train.heads", "model.hea", "Model.Heads"})
    EXPECT_EQ(hint_among_a_few(typed), "the nearest is model.heads") << typed;
  EXPECT_EQ(hint_among_a_few("d_model"), "the nearest is model.d-model");
  EXPECT_EQ(hint_among_a_few("every"), "the nearest is valid.every or checkpoint.every");
}

TEST(Hints, SayNothingWhenNothingIsNear) {
  for (const char* typed : {"banana", "train.foo", "x", "", "wandb-project", "num-beams", "한국어"})
    EXPECT_EQ(hint_among_a_few(typed), "none") << typed;
  EXPECT_THAT(run_heddle({"train", "--banana", "3"}), Exits(2, "unknown option --banana; see --help"));
  EXPECT_THAT(run_heddle({"banana"}), Exits(2, "unknown command 'banana'; see heddle --help"));
}

TEST(Hints, TurnOtherTrainersNamesIntoThoseOfTheCommandAtHand) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"train", "--lr", "0.1"}, "use --train.learning-rate\n"},
      {{"train", "-lr", "0.1"}, "use --train.learning-rate\n"},
      {{"train", "--num_train_epochs=3"}, "use --train.epochs\n"},
      {{"train", "--max-tokens", "9"}, "use --train.batch-tokens\n"},
      {{"train", "--seed", "9"}, "use --train.seed\n"},
      {{"train", "--num-beams", "9"}, "use --valid.beam\n"},
      {{"translate", "run", "--num-beams", "9"}, "use --beam\n"},
      {{"translate", "run", "--batch-size", "9"}, "use --batch-tokens\n"},
      {{"translate", "run", "--lr", "9"}, "see --help\n"},
      {{"sweep", "--out", "sweep", "--vary", "lr=1,2"}, "use train.learning-rate\n"},
      {{"preprocess"}, "use prepare\n"}};
  for (const auto& [words, hint] : cases) EXPECT_THAT(run_heddle(words), Exits(2, hint));
  const Scratch folder;
  EXPECT_THAT(run_heddle({"plan", "--config", folder.write("my.ini", "[train]\nbatch_size = 32\n")}),
              Exits(2, "my.ini:2: unknown setting train.batch_size; use train.batch-tokens"));
}

TEST(Names, OfGpusNetworksAndConfigsIgnoreLetterCase) {
  const auto plan = [](const char* config, const char* gpu, const char* network) {
    return output_of({"plan", "--ranks", "2", "--ranks-per-node", "1", "--config", config, "--gpu", gpu,
                      "--network", network});
  };
  EXPECT_EQ(plan("Tiny", "RTX4090", "InfiniBand-100"), plan("tiny", "rtx4090", "infiniband-100"));
}

}  // namespace
}  // namespace heddle
