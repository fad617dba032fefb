/// A run's checkpoints as all its ranks see them: finding the one to resume from, saving, and model.h5.
#pragma once

#include "io/models/stored_model.hpp"
#include "io/runs/run_folder.hpp"
#include "trainer/training/trainer.hpp"

namespace heddle {

/// What a checkpoint holds beside the model and the moments.
struct RunState {
  Progress progress;
  std::string settings;     ///< as config.ini had them
  std::string fingerprint;  ///< of the dataset
};

struct Checkpoint {
  StoredModel model;
  RunState state;
};

/// All ranks make each call together.
class Checkpoints {
 public:
  /// Claims the folder for this job.
  Checkpoints(const World& world, RunFolder folder);
  /// A job that was refused before it began leaves no folder of its making.
  ~Checkpoints();

  const RunFolder& folder() const { return folder_; }

  /// The newest whole checkpoint, or none for a new run. Refuses a run that has only damaged ones.
  std::optional<Checkpoint> newest() const;

  /// Moves the damaged checkpoints after `step` out of the way of those to come.
  void set_aside_after(int64_t step) const;

  /// The checkpoint gets its name only once every rank's file and the index are on the disk.
  void save(const Trainer& trainer, const ModelHeader& header, const RunState& state) const;

  void prune(const Retention& retention) const;

  /// Writes model.h5, unless the checkpoints are `unchanged` and it is their mean already.
  void write_model(const Retention& retention, bool unchanged) const;

 private:
  const World& world_;
  RunFolder folder_;
  bool made_folder_ = false;
  std::optional<RunLock> lock_;  ///< the leader's
};

}  // namespace heddle
