#include "model/inference/search.hpp"

#include "model/inference/model.hpp"
#include "parallel/core/threads.hpp"
#include "tests/support/small_run.hpp"

namespace heddle {
namespace {

/// Scoring takes whole sentences and no KV cache, so it checks the cache's rows as the beams reorder and end.
void expect_search_to_agree_with_scoring(const Words& options) {
  const SmallRun small;
  small.train("run", Words{"--train.steps", "40", "--train.learning-rate", "0.01"} + options);
  start_threads(1);
  const World world;
  Model model = Model::load(std::array{fs::path(small.path("run/model.h5"))}, world,
                            {.needed = Capability::translate, .device = DeviceKind::cpu, .batch_tokens = 50});
  const Vocabulary& vocabulary = model.view().vocabulary;
  const int32_t eos = vocabulary.eos();
  std::vector<SearchInput> sources;
  for (const std::string& line : lines_of(mirrored_text(9, 4).first)) {
    const std::vector<int32_t> tokens = vocabulary.encode(line);
    sources.push_back({tokens, std::min(std::ssize(tokens) + 12, max_positions({&model.view(), 1}) - 1)});
    sources.back().tokens.push_back(eos);
  }

  Search search({&model.view(), 1});
  for (const size_t count : {9, 4}) {
    const auto found = search.run(std::span(sources).first(count), {.beam = 3, .length_penalty = {3}});
    Sentences scored_sources, scored_targets;
    std::vector<double> searched;
    for (size_t i = 0; i < count; ++i) {
      EXPECT_EQ(found[i].size(), 3U);
      for (Hypothesis hypothesis : found[i]) {
        hypothesis.tokens.push_back(eos);
        scored_sources.add(sources[i].tokens);
        scored_targets.add(hypothesis.tokens);
        searched.push_back(hypothesis.log_probability);
      }
    }
    EXPECT_GT(scored_targets.longest, 4);
    EXPECT_THAT(searched,
                testing::Pointwise(testing::DoubleNear(2e-4), model.score(scored_sources, scored_targets)));
  }
}

TEST(Search, GivesEachHypothesisTheProbabilityThatScoringDoes) { expect_search_to_agree_with_scoring({}); }

TEST(Search, DoesSoWithPreNormAndLearnedPositions) {
  expect_search_to_agree_with_scoring(
      {"--model.norm", "pre", "--model.positions", "learned", "--model.max-positions", "32"});
}

}  // namespace
}  // namespace heddle
