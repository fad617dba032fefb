/// A model that already lies on the ranks. Decoding borrows it, from a loaded file or from training.
#pragma once

#include "io/text/vocabulary.hpp"
#include "model/stage.hpp"
#include "parallel/groups/layout.hpp"
#include "parallel/groups/world.hpp"

namespace heddle {

struct ModelView {
  const World& world;
  Layout layout;
  Engine engine;
  Group& pipeline;
  /// This rank's runs of the chain of blocks, in order. Run c of the whole chain lies on pipeline rank
  /// c % pipeline.size(), and a pipeline of one has a single run.
  std::span<Stage> chunks;
  Vocabulary vocabulary;
  ModelConfig config = {};

  Place place() const { return layout.place(world.everyone().rank()); }
};

}  // namespace heddle
