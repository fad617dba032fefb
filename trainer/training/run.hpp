/// A training run from its start, or from a checkpoint, to model.h5.
#pragma once

#include "io/data/mixture.hpp"
#include "trainer/training/checkpoints.hpp"
#include "trainer/training/trace.hpp"

namespace heddle {

struct Run {
  const World& world;
  const Backend& backend;
  const Mixture& data;
  const Checkpoints& checkpoints;
  RunSettings settings;
  Workload workload;
  std::string settings_text;  ///< for config.ini
  TraceSettings trace;
};

enum class Ending { done, stopped_and_saved };

/// Refuses a checkpoint that was trained on another vocabulary or dataset.
void check_same_data(const Checkpoint& checkpoint, const Mixture& data);

/// All ranks call it together.
Ending train(const Run& run, const std::optional<Checkpoint>& resumed);

}  // namespace heddle
