/// A model whose weights are already on the ranks' devices. Inference borrows them, from a loaded file or
/// from the trainer.
#pragma once

#include "io/data/training_data_stats.hpp"
#include "io/text/vocabulary.hpp"
#include "model/blocks/model_chunk.hpp"
#include "parallel/data/data_parallel.hpp"
#include "parallel/mesh/layout.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

struct ModelView {
  const World& world;
  Layout layout;
  Engine engine;
  Group& pipeline;
  /// This rank's chunks, in order. Chunk c of the whole model lies on pipeline rank c % pipeline.size(), and
  /// a pipeline of one rank has a single chunk.
  std::span<ModelChunk> chunks;
  Vocabulary vocabulary;
  ModelConfig config = {};
  std::optional<TrainingDataStats> trained_on = {};
  DataParallel* data_parallel = nullptr;  ///< of a model in training, whose replicas may share its weights

  /// Whether heddle has trained it on text of several lines.
  bool learned_line_ends() const { return !config.has_source() && trained_on && trained_on->has_line_ends; }
  /// Whether the text that it generates may have several lines.
  bool writes_line_ends() const { return learned_line_ends() || vocabulary.is_imported(); }
  MeshCoordinate coordinates() const { return layout.coordinates(world.everyone().rank()); }
};

/// The longest sequence that all the models can read.
inline int64_t max_positions(std::span<const ModelView> models) {
  int64_t positions = std::numeric_limits<int32_t>::max();
  for (const ModelView& model : models) {
    if (model.config.positions == Positions::learned)
      positions = std::min(positions, model.config.max_positions);
  }
  return positions;
}

}  // namespace heddle
