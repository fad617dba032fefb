/// Saves checkpoints: every rank writes its own state, then the leader the index, which gives it its name.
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
  struct Task {
    const World& world;
    const RunFolder& folder;
    const RunSettings& settings;
    ModelHeader header;
    Device& device;
    std::vector<ShardView> pieces;
    std::function<void(const Saved&)> on_saved;
  };

  /// Takes the host memory for a copy of the pieces, if it is to have one.
  CheckpointSaver(Task task, bool with_copy);
  ~CheckpointSaver() { abandoned_ = true; }
  CheckpointSaver(const CheckpointSaver&) = delete;
  CheckpointSaver& operator=(const CheckpointSaver&) = delete;

  /// Streams the pieces from the device, and returns when the checkpoint is whole.
  void save(const RunState& state);

  /// Returns once the pieces are copied, and writes the copy in the background. Without one, it is `save`.
  void start(const RunState& state);

  /// Whether this rank has yet to do its part of the phase that a save is in.
  bool is_busy() const;

  /// Waits for that phase, if a save is under way, and begins the next.
  void advance();

  void finish();

 private:
  enum class SavePhase { idle, shards, index };

  void begin(const RunState& state, std::launch manner);
  void copy_pieces();
  void set_to_work(SavePhase phase, std::function<void()> work);
  void write_shard();
  void commit(std::span<const std::string> receipts) const;
  void or_give_up(const std::function<void()>& collective);

  Task task_;
  bool has_copy_;
  Arena memory_;
  std::vector<Tensor> copies_;  ///< of the pieces
  SavePhase phase_ = SavePhase::idle;
  std::launch manner_ = std::launch::deferred;
  RunState state_;
  Saved saved_;
  std::string receipt_;
  std::atomic<bool> abandoned_ = false;
  std::future<double> work_;  ///< gives its seconds; last, so that it ends before the rest goes
};

}  // namespace heddle
