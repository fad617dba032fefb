#include "model/inference/search.hpp"

#include "model/inference/loaded_model.hpp"
#include "model/inference/scorer.hpp"
#include "parallel/core/threads.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

/// Scoring takes whole sentences and no cache, so it checks the cache's rows as the beams reorder and end.
void expect_search_to_agree_with_scoring(const Words& options) {
  const SmallRun small;
  small.train("run", Words{"--train.steps", "40", "--train.learning-rate", "0.01"} + options);
  start_threads(1);
  const World world;
  const Backend backend = open_backend(DeviceKind::cpu, world);
  const LoadedModel loaded(StoredModel(small.path("run/model.h5")), world, {}, backend, DType::fp32);
  const ModelView& model = loaded.view();
  const int32_t eos = model.vocabulary.eos();
  std::vector<std::vector<int32_t>> sources;
  for (const std::string& line : lines_of(mirrored_text(9, 4).first)) {
    sources.emplace_back(model.vocabulary.encode(line)).push_back(eos);
  }

  Search search({&model, 1}, {.beam = 3, .length_penalty = {3}, .extra_length = 12});
  for (const size_t count : {9, 4}) {
    const auto found = search.run(std::span(sources).first(count));
    Sentences scored_sources, scored_targets;
    std::vector<double> searched;
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(found[i].size(), 3U);
      for (Hypothesis hypothesis : found[i]) {
        hypothesis.pieces.push_back(eos);
        scored_sources.add(sources[i]);
        scored_targets.add(hypothesis.pieces);
        searched.push_back(hypothesis.log_probability);
      }
    }
    EXPECT_GT(scored_targets.longest, 4);
    EXPECT_THAT(searched, testing::Pointwise(testing::DoubleNear(2e-4),
                                             Scorer(model, 50).score(scored_sources, scored_targets)));
  }
}

TEST(Search, GivesEachHypothesisTheProbabilityThatScoringDoes) { expect_search_to_agree_with_scoring({}); }

TEST(Search, DoesSoWithPreNormAndLearnedPositions) {
  expect_search_to_agree_with_scoring(
      {"--model.norm", "pre", "--model.positions", "learned", "--model.max-positions", "32"});
}

TEST(Search, CachesNoPaddingAndReusesTheRowsOfHypothesesThatAreGone) {
  const SmallRun small;
  small.train("run", until_step(1));
  start_threads(1);
  const World world;
  const Backend backend = open_backend(DeviceKind::cpu, world);
  const LoadedModel loaded(StoredModel(small.path("run/model.h5")), world, {}, backend, DType::fp32);
  const ModelConfig& model = loaded.view().config;
  const std::vector<std::vector<int32_t>> source{{300, loaded.view().vocabulary.eos()}};
  const auto rows_for = [&](int64_t beam) {
    Search search({&loaded.view(), 1}, {.beam = beam, .extra_length = 62});
    EXPECT_EQ(search.run(source).front().front().pieces.size(), 63U);
    return search.cache_bytes() / (model.decoder_layers * model.heads * (model.d_k + model.d_v) * 4);
  };
  // Two tokens of source and 64 of target, with an eighth to spare.
  EXPECT_THAT(rows_for(1), testing::AllOf(testing::Ge(2 + 64), testing::Le(2 + 72)));
  EXPECT_LT(rows_for(8), 8 * 64 / 2);
}

}  // namespace
}  // namespace heddle
