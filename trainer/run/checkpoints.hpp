/// A run's checkpoints: what they hold, which to resume from, which stay, and the model.h5 that they give.
#pragma once

#include "io/models/stored_model.hpp"
#include "io/runs/run_folder.hpp"
#include "trainer/run/best_validation.hpp"
#include "trainer/step/trainer.hpp"

namespace heddle {

/// What a checkpoint holds beside the model and the optimizer's state.
struct RunState {
  Progress progress;
  std::string settings;     ///< as config.ini had them
  std::string fingerprint;  ///< of the dataset
  BestValidation best;
  std::vector<int64_t> milestones;

  bool is_final(const RunSettings& run) const {
    return progress.step == run.train.steps || best.has_exhausted(run.patience);
  }
};

std::string to_json_text(const RunState& state);
RunState state_of(const StoredModel& checkpoint);

struct Checkpoint {
  StoredModel model;
  RunState state;
};

/// A run has had checkpoints, and none is left that it could go on from.
class NoIntactCheckpoint : public SharedError {
 public:
  explicit NoIntactCheckpoint(const std::string& text) : SharedError(text, true) {}
};

/// All ranks call it together, and share the checking. Only the leader reads the index, so shards must be
/// `located` before they are read.
Checkpoint open_checkpoint(const World& world, const fs::path& path);

/// The same for the newest intact checkpoint, or none for a new run. Throws if all are damaged.
std::optional<Checkpoint> newest_checkpoint(const World& world, const RunFolder& folder);

/// Given the newest checkpoint's state, links the best and deletes those that are not needed. It only warns.
void tidy_checkpoints(const RunFolder& folder, const RunState& state, const RunSettings& settings);

/// Given the final state, writes model.h5 and returns true. If training has left the checkpoints `unchanged`,
/// one that is their mean stays, as does one that holds more of them than are left.
bool write_model(const RunFolder& folder, const RunState& state, const RunSettings& settings, bool unchanged);

}  // namespace heddle
