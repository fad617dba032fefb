/// What only the ranks' own memory can show, on a mesh of 2 x 2 x 2.

#include "trainer/step/trainer.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/corpus_in_memory.hpp"
#include "tests/support/scratch.hpp"

namespace heddle {
namespace {

Corpus some_pairs() {
  Corpus corpus;
  for (int32_t i = 0; i < 40; ++i) {
    corpus.add(std::vector(1 + i % 5, i % 23), std::vector(1 + i % 7, (3 * i) % 23));
  }
  return corpus;
}

RunSettings settings_in(DType precision) {
  return {.model = {23, 1, 2, 10, 3, 4, 5, 17, 0.1, 0.1, Positions::learned},
          .train = {.batch_tokens = 60,
                    .micro_batch_tokens = 12,
                    .precision = precision,
                    .lr = {.warmup = 2, .peak = 0.01}},
          .layout = {2, 2, 2},
          .pipeline = {.cuts = {3}},
          .communication = {.gradients = precision}};
}

class EightRanks : public testing::TestWithParam<DType> {
 protected:
  EightRanks() { trainer.start_afresh(); }

  StepMetrics step() {
    const StepMetrics metrics = trainer.step([] { return ControlFlags(); }).metrics;
    trainer.synchronize();
    return metrics;
  }

  /// A line for each parameter: which shard of which tensor it is, a tab, and a hash of its bytes.
  std::string own_weights() const {
    std::string lines;
    for (const Parameter& parameter : trainer.parameters().all()) {
      const TensorShard& shard = parameter.shards.front();
      const std::string_view bytes(reinterpret_cast<const char*>(parameter.value.data),
                                   parameter.value.bytes());
      lines += fmt::format("{} {} {}\t{}\n", shard.name, shard.rows.begin, shard.cols.begin,
                           std::hash<std::string_view>()(bytes));
    }
    return lines;
  }

  bool damaged = false;
  RunSettings settings = settings_in(GetParam());
  BatchSampler batches{{data_source_of(some_pairs())}, {}, settings.train.batch_tokens, 1};
  Backend backend = open_backend(DeviceKind::cpu, world());
  DeviceMesh mesh{world().everyone(), settings.layout, backend.make_group};
  Trainer trainer{world(), backend, mesh, settings, {.target_tokens = 4, .longest = 7}, [&] {
                    if (damaged) throw InputError("a damaged pair");
                    return batches.next();
                  }};
};

TEST_P(EightRanks, CopiesOfAParameterStayIdentical) {
  const std::string initial = own_weights();
  for (int i = 0; i < 5; ++i) step();
  EXPECT_NE(own_weights(), initial);
  std::map<std::string, std::vector<std::string>> copies;
  for (const std::string& weights : world().everyone().all_gather(own_weights())) {
    for (const std::string& line : lines_of(weights)) copies[line.substr(0, line.find('\t'))].push_back(line);
  }
  EXPECT_EQ(copies["embedding 0 0"].size(), 4U);
  EXPECT_EQ(copies["decoder/1/feed_forward/norm/weight 0 0"].size(), 4U);
  for (const auto& [shard, lines] : copies) EXPECT_THAT(lines, testing::Each(lines.front()));
}

TEST_P(EightRanks, AGradientThatIsNotFiniteOnOneRankMakesAllSkipTheStep) {
  step();
  const std::string before = own_weights();
  float& bias = *trainer.parameters().all().back().value.row<float>(0);
  const float sound = bias;
  if (world().everyone().rank() == 7) bias = NAN;
  EXPECT_TRUE(step().skipped);
  bias = sound;
  EXPECT_EQ(own_weights(), before);
  EXPECT_FALSE(step().skipped);
  EXPECT_EQ(trainer.progress().updates, 2);
}

TEST_P(EightRanks, ABatchThatOneRankCannotReadLetsTheStepBeforeItEndAndThenStopsAll) {
  damaged = world().everyone().rank() == 3;
  const Trainer::Step before = trainer.step([] { return ControlFlags(); });
  EXPECT_TRUE(before.flags.stop > 0 && !before.metrics.skipped);
  EXPECT_THAT([&] { step(); }, Refuses<SharedError>("rank 3: a damaged pair"));
  EXPECT_EQ(trainer.progress().step, 1);
}

INSTANTIATE_TEST_SUITE_P(In, EightRanks, testing::Values(DType::fp32, DType::bf16));

}  // namespace
}  // namespace heddle
