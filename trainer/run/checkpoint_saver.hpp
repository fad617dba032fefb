/// Saves checkpoints: every rank writes its own shards, then the leader writes the index and commits.
#pragma once

#include <atomic>
#include <future>

#include "trainer/run/checkpoints.hpp"

namespace heddle {

/// All ranks make each call together, except the constructor and `is_busy`. A save's thread makes no call to
/// MPI, and nothing else may use HDF5 until it has finished.
class CheckpointSaver {
 public:
  struct Saved {
    int64_t step = 0;
    double seconds = 0;  ///< of writing
    double pause = 0;    ///< the seconds for which training stood still
  };

  /// What stays the same from save to save.
  struct Setup {
    const World& world;
    const RunFolder& folder;
    const RunSettings& settings;
    ModelHeader header;
    Device& device;
    std::vector<ShardView> views;
    std::function<void(const Saved&)> on_saved;
  };

  /// Takes the host memory for a copy of the views, if it is to have one.
  CheckpointSaver(Setup setup, bool with_copy);
  ~CheckpointSaver() { abandoned_ = true; }

  /// Streams the shards from the device, and returns when the checkpoint is complete. With `in_background`
  /// and memory for a copy, it returns once they are copied, and a thread writes them.
  void save(const RunState& state, bool in_background = false);

  /// Whether this rank has yet to do its part of the phase that a save is in.
  bool is_busy() const;

  /// Waits for that phase, if a save is under way, and begins the next.
  void advance();

  void finish();

 private:
  enum class SavePhase { idle, shards, index };

  void start_phase(SavePhase phase, std::function<void()> work);
  void write_shards();
  void commit(std::span<const std::string> manifest) const;
  void abandon_on_error(const std::function<void()>& collective);

  Setup setup_;
  bool has_copy_;
  Arena memory_;
  std::vector<std::span<float>> copies_;  ///< of the views
  SavePhase phase_ = SavePhase::idle;
  bool in_background_ = false;
  RunState state_;
  Saved saved_;
  std::string manifest_entry_;
  std::atomic<bool> abandoned_ = false;
  std::future<double> work_;  ///< gives its seconds; last, so that it ends before the rest goes
};

}  // namespace heddle
