#include "trainer/step/flops.hpp"

#include <gmock/gmock.h>

#include "trainer/step/rank_model.hpp"

namespace heddle {
namespace {

constexpr ModelConfig gpt{
    .vocabulary = 32'000, .encoder_layers = 0, .decoder_layers = 12, .kind = ModelKind::decoder};

TEST(BlockFlops, TheLossOfTheBigModelCostsAboutTwoDecoderLayers) {
  const double d = 1024;
  const double layer = 16 * d * d + 2 * d * (32 + 16.5);
  const std::vector<ChunkCost> blocks =
      block_flops({.model = {.d_model = 1024, .heads = 16, .d_ff = 4096}}, {.target_tokens = 32});
  EXPECT_EQ(blocks.front().total(), 0);
  EXPECT_DOUBLE_EQ(blocks.back().total() / blocks[blocks.size() - 2].total(), 37'000 * d / layer);
}

TEST(BlockFlops, ActivationCheckpointingAddsAForwardToEachLayersBackward) {
  const Workload text{.target_tokens = 128, .source_ratio = 0};
  const ChunkCost keeping = block_flops({.model = gpt}, text)[1];
  EXPECT_EQ(keeping.backward, 2 * keeping.forward);
  EXPECT_EQ(block_flops({.model = gpt, .train = {.recompute = true}}, text)[1].backward, 3 * keeping.forward);
}

TEST(BlockFlops, AZeroBubbleScheduleDefersTheWeightGradientsButNoAttention) {
  const ChunkCost layer = block_flops({.model = gpt, .pipeline = {ScheduleKind::zero_bubble}},
                                      {.target_tokens = 1024, .source_ratio = 0})[1];
  const double gemms = 2.0 * 1024 * 12 * 512 * 512;
  const double attention = 2.0 * 1024 * 2 * 512 * 512.5;
  EXPECT_EQ(layer.forward, gemms + attention);
  EXPECT_EQ(layer.backward, gemms + 2 * attention);
  EXPECT_EQ(layer.weights, gemms);
}

TEST(PipelineCuts, MoveTowardTheMiddleWhenLongSequencesMakeAttentionExpensive) {
  const RunSettings settings{.model = gpt, .layout = {.pipeline = 2}};
  for (const auto& [length, layers_in_first] :
       {std::pair(64.0, 9), {4096.0, 8}, {16'384.0, 7}, {65'536.0, 6}}) {
    // Multiplications for each token. The stages are most even where the first has half of all.
    const double layer = 12 * 512 * 512 + 2 * 512 * (length + 1) / 2;
    const double head = 32'000 * 512;
    ASSERT_EQ(std::lround((12 * layer + head) / 2 / layer), layers_in_first);
    EXPECT_THAT(balanced_cuts(settings, {.target_tokens = length, .source_ratio = 0}),
                testing::ElementsAre(1 + layers_in_first));
  }
}

TEST(ModelFlops, AreSixForEachWeightAndTokenAndForEachFeatureAndKey) {
  const ModelConfig model{.vocabulary = 101,
                          .encoder_layers = 3,
                          .decoder_layers = 2,
                          .d_model = 10,
                          .heads = 3,
                          .d_k = 4,
                          .d_v = 5,
                          .d_ff = 17,
                          .gated = true};
  const double s = 7;
  const double t = 12;
  const double features = 3 * (4 + 5);
  const double layer = 2 * 10 * features + 3 * 10 * 17;
  const double gemms = s * 3 * layer + t * 2 * layer + (s + t) * 2 * 10 * features + t * 10 * 101;
  const double attention = features * (3 * s * s + 2 * t * (t + 1) / 2 + 2 * t * s);
  EXPECT_EQ(ModelFlops(model).of_pair(s, t), 6 * (gemms + attention));
}

TEST(ModelFlops, CountAMaskedModelsHeadForTheMaskedTokensOnly) {
  const ModelConfig bert{.vocabulary = 30'522,
                         .encoder_layers = 12,
                         .decoder_layers = 0,
                         .d_model = 768,
                         .heads = 12,
                         .d_ff = 3072,
                         .kind = ModelKind::encoder};
  const double gemms = 12.0 * 12 * 768 * 768 + 0.15 * 768 * (30'522 + 768);
  EXPECT_EQ(ModelFlops(bert).of_pair(0, 128), 128 * (6 * gemms + 6.0 * 12 * 2 * 768 * 128));
}

}  // namespace
}  // namespace heddle
