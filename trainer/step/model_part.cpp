#include "trainer/step/model_part.hpp"

#include <utility>

#include "parallel/pipeline/cuts.hpp"

namespace heddle {

namespace {

/// A layer has a product for its input's gradient, and one for its weights', for each of its forward. The
/// loss runs all three at once.
std::vector<ChunkCost> costs_of_blocks(const RunSettings& settings, double source_share) {
  std::vector<ChunkCost> blocks;
  for (const double cost : block_costs(settings.model, source_share)) {
    blocks.push_back({cost, settings.train.recompute ? 2 * cost : cost, cost});
  }
  blocks.back() = {3 * blocks.back().forward, 0, 0};
  return blocks;
}

}  // namespace

ModelPart::ModelPart(const RunSettings& settings, MeshCoordinate place)
    : parameters(settings.layout.tensor, place.tensor_rank, settings.train.precision) {
  const std::vector<Range> runs = chunks_of(settings);
  for (size_t chunk = place.stage; chunk < runs.size(); chunk += settings.layout.pipeline) {
    chunks.emplace_back(parameters, settings.model, runs[chunk]);
  }
}

std::vector<Range> chunks_of(const RunSettings& settings) {
  std::vector<Range> runs{{0, block_count(settings.model)}};
  for (const int64_t cut : settings.pipeline.cuts) runs.push_back({cut, std::exchange(runs.back().end, cut)});
  return runs;
}

std::vector<int64_t> even_cuts(const RunSettings& settings, double source_share) {
  std::vector<double> costs;
  for (const auto [forward, backward, weights] : costs_of_blocks(settings, source_share)) {
    costs.push_back(forward + backward + weights);
  }
  std::vector<int64_t> cuts;
  for (const Range run : cut_by_cost(costs, settings.layout.pipeline, settings.pipeline.chunks)) {
    if (run.begin > 0) cuts.push_back(run.begin);
  }
  return cuts;
}

std::vector<Schedule> schedules_of(const RunSettings& settings, double source_share, ScheduleKind kind,
                                   int64_t micro_batches) {
  const std::vector<ChunkCost> blocks = costs_of_blocks(settings, source_share);
  std::vector<ChunkCost> chunks;
  for (const Range run : chunks_of(settings)) {
    ChunkCost& sum = chunks.emplace_back();
    for (const ChunkCost& block : std::span(blocks).subspan(run.begin, run.size())) sum += block;
  }
  return make_schedules(kind, settings.layout.pipeline, chunks, micro_batches);
}

}  // namespace heddle
