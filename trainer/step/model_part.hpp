/// What one rank holds of the model: a shard of each of its stage's chunks.
#pragma once

#include "model/blocks/model_chunk.hpp"
#include "parallel/pipeline/schedule.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

struct ModelPart {
  /// Declares the parameters, and takes no memory for them.
  ModelPart(const RunSettings& settings, MeshCoordinate place);
  ModelPart(const ModelPart&) = delete;
  ModelPart& operator=(const ModelPart&) = delete;

  Parameters parameters;
  std::vector<ModelChunk> chunks;  ///< the chain's chunk c is chunks[c / stages], on stage c % stages
};

/// Each chunk's run of the model's blocks.
std::vector<Range> chunks_of(const RunSettings& settings);

/// Cuts that leave the stages as even as can be.
std::vector<int64_t> even_cuts(const RunSettings& settings, double source_share);

/// Every stage's actions for so many micro-batches.
std::vector<Schedule> schedules_of(const RunSettings& settings, double source_share, ScheduleKind kind,
                                   int64_t micro_batches);

}  // namespace heddle
