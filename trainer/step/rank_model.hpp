/// What one rank holds of the model: a shard of each of its stage's chunks.
#pragma once

#include "model/blocks/model_chunk.hpp"
#include "trainer/step/flops.hpp"

namespace heddle {

struct RankModel {
  /// Declares the parameters, and takes no memory for them.
  RankModel(const RunSettings& settings, MeshCoordinate coordinates);
  RankModel(const RankModel&) = delete;
  RankModel& operator=(const RankModel&) = delete;

  Parameters parameters;
  std::vector<ModelChunk> chunks;  ///< the model's chunk c is chunks[c / stages], on stage c % stages
};

/// Each chunk's range of the model's blocks.
std::vector<Range> chunks_of(const RunSettings& settings);

/// The cuts that share `block_flops` among the stages as evenly as can be.
std::vector<int64_t> balanced_cuts(const RunSettings& settings, const Workload& workload);

/// Every stage's actions for so many micro-batches. `blocks` comes from `block_flops`.
std::vector<Schedule> schedules_of(const RunSettings& settings, std::span<const ChunkCost> blocks,
                                   ScheduleKind kind, int64_t micro_batches);

}  // namespace heddle
