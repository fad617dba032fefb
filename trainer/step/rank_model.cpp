#include "trainer/step/rank_model.hpp"

#include <utility>

#include "parallel/pipeline/cuts.hpp"
#include "trainer/optim/freezing.hpp"

namespace heddle {

RankModel::RankModel(const RunSettings& settings, MeshCoordinate coordinates)
    : parameters(settings.layout.tensor, coordinates.tensor_rank, settings.train.precision,
                 frozen_by(settings.train.optimizer.frozen)) {
  const std::vector<Range> ranges = chunks_of(settings);
  for (size_t chunk = coordinates.stage; chunk < ranges.size(); chunk += settings.layout.pipeline) {
    chunks.emplace_back(parameters, settings.model, ranges[chunk]);
  }
  if (shards_weights(settings)) parameters.shard_matrices({1, block_count(settings.model) - 1});
}

std::vector<Range> chunks_of(const RunSettings& settings) {
  std::vector<Range> ranges{{0, block_count(settings.model)}};
  for (const int64_t cut : settings.pipeline.cuts)
    ranges.push_back({cut, std::exchange(ranges.back().end, cut)});
  return ranges;
}

std::vector<int64_t> balanced_cuts(const RunSettings& settings, const Workload& workload) {
  if (settings.layout.pipeline == 1) return {};
  std::vector<double> costs;
  for (const ChunkCost& block : block_flops(settings, workload)) costs.push_back(block.total());
  std::vector<int64_t> cuts;
  for (const Range chunk : cut_by_cost(costs, settings.layout.pipeline, settings.pipeline.chunks)) {
    if (chunk.begin > 0) cuts.push_back(chunk.begin);
  }
  return cuts;
}

std::vector<Schedule> schedules_of(const RunSettings& settings, std::span<const ChunkCost> blocks,
                                   ScheduleKind kind, int64_t micro_batches) {
  std::vector<ChunkCost> chunks;
  for (const Range range : chunks_of(settings)) {
    ChunkCost& sum = chunks.emplace_back();
    for (const ChunkCost& block : blocks.subspan(range.begin, range.size())) sum += block;
  }
  return make_schedules(kind, settings.layout.pipeline, chunks, micro_batches);
}

}  // namespace heddle
