/// The automatic choices, and what a resumed run inherits and refuses.
#include "launch/settings/resolve.hpp"

#include "launch/settings/resuming.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Key;
using testing::Not;
using testing::Pair;

/// The final settings of a small model on CPUs with 8 GB and 3 cores for each rank.
RunSettings resolved(const Overrides& overrides, int ranks = 1, DType precision = DType::bf16) {
  Environment environment{
      .vocabulary = 100,
      .ranks = ranks,
      .threads = 3,
      .hardware = {.device = DeviceKind::cpu,
                   .traits = {.precision = precision, .micro_batch_tokens = 1024, .logit_rows = 64},
                   .ranks_per_host = ranks,
                   .bytes_per_rank = 8'000'000'000}};
  const Overrides small{{"model.layers", "2"}, {"model.d-model", "64"}, {"train.warmup", "100"}};
  const RunSettings settings = resolve(over(overrides, small), nullptr, environment);
  return accept_plan(unmeasured_plan(settings, environment), environment).settings;
}

ConfigFile config_ini_of(const RunSettings& settings) { return from_ini(to_ini(settings), "config.ini"); }

TEST(Resolve, FillsInWhatIsOnAutoAsTheHelpSays) {
  EXPECT_THAT(values_of(resolved({{"train.schedule", "cosine"}, {"parallel.tensor", "2"}}, 6)),
              IsSupersetOf(Overrides{{"model.encoder-layers", "2"},
                                     {"model.d-k", "8"},
                                     {"train.steps", "100000"},
                                     {"train.decay-steps", "100000"},
                                     {"train.learning-rate", "0.0125"},
                                     {"train.precision", "bf16"},
                                     {"parallel.data", "3"},
                                     {"machine.threads", "3"},
                                     {"machine.memory", "8"}}));
}

TEST(Resolve, KeepsWhatIsGivenAndListsWhatItChose) {
  const RunSettings settings =
      resolved({{"model.d-k", "5"}, {"model.d-v", "auto"}, {"model.kind", "decoder"}});
  EXPECT_EQ(settings.model.d_k, 5);
  EXPECT_EQ(settings.model.d_v, 8);
  EXPECT_EQ(settings.model.encoder_layers, 0);
  EXPECT_THAT(settings.chosen, testing::AllOf(Contains("model.d-v"), Not(Contains("model.d-k"))));
}

TEST(Resolve, RefusesSettingsThatContradictEachOther) {
  const auto resolving = [](const Overrides& overrides) { return [=] { resolved(overrides); }; };
  EXPECT_THAT(resolving({{"model.heads", "3"}}), Refuses<InputError>("no multiple of model.heads 3"));
  EXPECT_THAT(resolving({{"model.decoder-layers", "0"}}), Refuses<InputError>("the kind with no decoder"));
  EXPECT_THAT(resolving({{"train.steps", "9"}, {"train.tokens", "9"}}),
              Refuses<InputError>("give one of them"));
  EXPECT_THAT(resolving({{"train.schedule", "linear"}, {"train.decay-steps", "100"}}),
              Refuses<InputError>("only after train.warmup"));
  EXPECT_THAT(resolving({{"parallel.tensor", "2"}}), Refuses<InputError>("is 2 ranks, but the job has 1"));
  EXPECT_THAT(resolving({{"machine.memory", "0.001"}}), Refuses<InputError>("does not fit"));
}

TEST(Resuming, RefusesAnotherShapeButNotAnotherDropout) {
  EXPECT_NO_THROW(check_shape({}, {.dropout = 0.5}, "run", ""));
  EXPECT_THAT([] { check_shape({}, {.d_ff = 9}, "run", ""); },
              Refuses<InputError>("model.d-ff was 2048 and is now 9"));
}

TEST(Resuming, NeedsPermissionOnlyForChangesToTheResult) {
  const ConfigFile earlier = config_ini_of(resolved({}));
  const Overrides free{{"train.steps", "5"}, {"valid.every", "5"}, {"parallel.tensor", "2"}};
  EXPECT_THAT(check_changes(earlier, resolved(free, 2), 1, false), IsEmpty());
  const RunSettings reseeded = resolved({{"train.seed", "2"}});
  EXPECT_THAT([&] { check_changes(earlier, reseeded, 1, false); },
              Refuses<InputError>("train.seed", "--allow-changes"));
  EXPECT_THAT(check_changes(earlier, reseeded, 1, true), ElementsAre("train.seed was 1 and is now 2"));
}

TEST(Resuming, LetsAnAutomaticPrecisionFollowTheHardware) {
  const ConfigFile earlier = config_ini_of(resolved({}));
  EXPECT_THAT(check_changes(earlier, resolved({}, 1, DType::fp32), 1, false),
              ElementsAre("train.precision was bf16 and is now fp32"));
  EXPECT_THROW(check_changes(earlier, resolved({{"train.precision", "fp32"}}), 1, false), InputError);
}

TEST(Resuming, TakesASettingThatTheRunDidNotRecordForItsDefault) {
  ConfigFile earlier = config_ini_of(resolved({}));
  earlier.values.erase("train.weight-decay");
  EXPECT_THAT(check_changes(earlier, resolved({}), 1, false), IsEmpty());
  EXPECT_THAT(check_changes(earlier, resolved({{"train.weight-decay", "0.1"}}), 1, true),
              ElementsAre("train.weight-decay was 0 and is now 0.1"));
}

TEST(Resuming, InheritsThePlacementOnlyOnAsManyRanksAndTheSameAxes) {
  const ConfigFile earlier = config_ini_of(resolved({{"parallel.tensor", "2"}, {"train.seed", "5"}}, 2));
  EXPECT_THAT(
      inherit({}, {}, earlier, 1, 2),
      IsSupersetOf(Overrides{{"parallel.tensor", "2"}, {"parallel.data", "auto"}, {"train.seed", "5"}}));
  const auto leaves_the_placement =
      testing::AllOf(Not(Contains(Key("parallel.tensor"))), Contains(Pair("train.seed", "5")));
  EXPECT_THAT(inherit({}, {}, earlier, 1, 4), leaves_the_placement);
  EXPECT_THAT(inherit({{"parallel.pipeline", "2"}}, {}, earlier, 1, 2), leaves_the_placement);
}

TEST(Resuming, PrefersTheCommandToConfigIniAndThatToTheCheckpoint) {
  const ConfigFile earlier =
      config_ini_of(resolved({{"valid.every", "1"}, {"valid.beam", "1"}, {"train.seed", "9"}}));
  EXPECT_THAT(inherit({{"valid.every", "3"}}, {{"valid.every", "2"}, {"valid.beam", "2"}}, earlier, 1, 1),
              IsSupersetOf(Overrides{{"valid.every", "3"}, {"valid.beam", "2"}, {"train.seed", "9"}}));
}

TEST(FineTuning, InheritsTheModelsSettingsThatAreNotGiven) {
  const ModelConfig model{.encoder_layers = 3, .decoder_layers = 1, .heads = 4, .gated = true};
  EXPECT_THAT(inherit_model({{"model.dropout", "0"}, {"model.d-k", "auto"}}, model),
              IsSupersetOf(Overrides{{"model.decoder-layers", "1"},
                                     {"model.d-k", "64"},
                                     {"model.gated", "true"},
                                     {"model.dropout", "0"}}));
  EXPECT_THAT(inherit_model({{"model.layers", "2"}}, model), Not(Contains(Key("model.decoder-layers"))));
}

}  // namespace
}  // namespace heddle
