#include "trainer/step/flops.hpp"

#include <numeric>
#include <utility>

#include "trainer/optim/freezing.hpp"
#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

namespace {

/// Runs each block as a chunk of its own, on one rank of no particular device.
std::vector<ChunkProfile> dry_run_blocks(const RunSettings& settings, const Batch& batch) {
  const EngineShape shape{{.logit_rows = std::ssize(batch.target)}, 1, 0, DType::fp32};
  std::vector<ChunkProfile> blocks;
  for (int64_t block = 0; block < block_count(settings.model); ++block) {
    Parameters parameters(shape.tensor_size, shape.tensor_rank, shape.type,
                          frozen_by(settings.train.optimizer.frozen));
    const ModelChunk chunk(parameters, settings.model, {block, block + 1});
    blocks.push_back(dry_run_training(chunk, shape, settings, batch));
  }
  return blocks;
}

}  // namespace

std::vector<ChunkCost> block_flops(const RunSettings& settings, const Workload& workload) {
  // Enough for the rounding to whole tokens and tiles not to matter.
  constexpr double least_tokens = 1024;
  const double sequences = std::ceil(least_tokens / workload.target_tokens);
  const double targets = sequences * workload.target_tokens;
  const Batch batch = Batch::of_size(std::llround(targets * workload.source_ratio), std::llround(targets),
                                     std::llround(sequences), 1, label_fraction(settings.model, workload));
  std::vector<ChunkCost> blocks;
  for (const ChunkProfile& block : dry_run_blocks(settings, batch)) {
    blocks.push_back({block.forward.flops, block.backward.flops, block.weights.flops});
  }
  return blocks;
}

ModelFlops::ModelFlops(const ModelConfig& config, const TrainSettings& train)
    : source_(per_token(config, train.optimizer.frozen, {Side::source})),
      target_(per_token(config, train.optimizer.frozen, {Side::target})),
      cross_attention_(
          config.has_source()
              ? per_token(config, train.optimizer.frozen, {Side::source, Side::target}).attention -
                    source_.attention - target_.attention
              : 0),
      causal_(config.decodes(Side::target)),
      copies_(train.copies()) {}

/// The batch is one tile of sequences of one token, on these sides, and all labelled.
ModelFlops::PerToken ModelFlops::per_token(const ModelConfig& config, const std::vector<std::string>& frozen,
                                           std::initializer_list<Side> sides) {
  // A multiplication comes with an addition, and with two more of each in the backward.
  constexpr double flops_per_weight = 6;
  const auto tokens = [&](Side side) { return tile_rows * std::ranges::count(sides, side); };
  const Batch batch = Batch::of_size(tokens(Side::source), tokens(Side::target), tile_rows, 1);
  const RunSettings settings{.model = config, .train = {.optimizer = {.frozen = frozen}}};
  std::vector<double> weights;
  double attention = 0;
  for (const ChunkProfile& block : dry_run_blocks(settings, batch)) {
    const double in_attention = block.forward.attention_flops + block.backward.attention_flops;
    const double in_gemms = block.forward.flops + block.backward.flops - in_attention;
    weights.push_back(in_gemms / flops_per_weight / tile_rows);
    attention += in_attention / tile_rows;
  }
  const double classifier =
      config.head == HeadKind::classifier ? flops_per_weight * std::exchange(weights.back(), 0) : 0;
  // The head sees only the labelled tokens. The order of these operations fixes the last bit of train.flops.
  const auto d_model = static_cast<double>(config.d_model);
  weights.back() = config.label_fraction() * d_model * (weights.back() / d_model);
  return {flops_per_weight * std::reduce(weights.begin(), weights.end()), attention, classifier};
}

double ModelFlops::of_pair(double source_tokens, double target_tokens) const {
  const double seen = causal_ ? (target_tokens + 1) / 2 : target_tokens;
  return copies_ *
         (source_tokens * (source_.gemms + source_.attention * source_tokens) +
          target_tokens * (target_.gemms + target_.attention * seen + cross_attention_ * source_tokens) +
          target_.classifier);
}

}  // namespace heddle
