/// A training run from its start, or from a checkpoint, to model.h5.
#pragma once

#include "io/data/mixture.hpp"
#include "trainer/run/checkpoints.hpp"
#include "trainer/run/trace.hpp"

namespace heddle {

/// What a job trains with, all resolved and checked.
struct Run {
  const World& world;
  const Backend& backend;
  const Mixture& data;
  const RunFolder& folder;  ///< which the job has locked
  RunSettings settings;
  Workload workload;
  std::string settings_text;  ///< for config.ini
  TraceSettings trace;
  bool has_room_for_a_copy;        ///< for saves in the background
  bool has_room_for_the_data;      ///< this rank's part of it
  double deadline;                 ///< as `host_seconds` counts
  std::function<void()> on_begun;  ///< for the leader, once the run's status is `running`
};

/// What a job begins from.
struct Start {
  enum class Kind {
    afresh,
    resumed,     ///< the run's own checkpoint
    branched,    ///< another run's checkpoint
    fine_tuned,  ///< another model's weights
  };

  Kind kind = Kind::afresh;
  std::optional<StoredModel> model;
  RunState state;
  std::string origin;        ///< for the run's file of that name, if it begins from another
  int64_t cooled_until = 0;  ///< the step that the run had reached, if it goes back to before its cool-down
};

enum class Ending { done, stopped_and_saved };

/// All ranks call it together. The run's status tells how it ended.
Ending train(const Run& run, Start start);

}  // namespace heddle
