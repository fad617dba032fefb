/// The files of a training run, and the renames that keep them complete whenever the job is killed.
#pragma once

#include <vector>

#include "io/storage/files.hpp"

namespace heddle {

/// Holds only a path, so every rank can have one. One rank, with the RunLock, makes the changes.
class RunFolder {
 public:
  explicit RunFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path config_file() const { return path_ / "config.ini"; }
  fs::path metrics_file() const { return path_ / "metrics.jsonl"; }
  fs::path model_file() const { return path_ / "model.h5"; }
  fs::path status_file() const { return path_ / "status.json"; }
  fs::path origin_file() const { return path_ / "origin"; }
  fs::path overview_file() const { return path_ / "data.json"; }
  fs::path data_paths_file() const { return path_ / "data-paths"; }
  fs::path stop_file() const { return path_ / "STOP"; }
  fs::path lock_file() const { return path_ / ".lock"; }
  fs::path submissions() const { return path_ / "slurm"; }
  fs::path best_link() const { return path_ / "best"; }
  fs::path checkpoints() const { return path_ / "checkpoints"; }
  fs::path checkpoint(int64_t step) const;
  /// Where a checkpoint is written, between begin and commit.
  fs::path unfinished(int64_t step) const;

  /// Whether a run has been started here.
  bool exists() const;
  /// Whether a job may write or delete what lies at this path, which is given from the run's folder.
  static bool manages(const fs::path& path);

  /// The steps of the finished checkpoints, ascending.
  std::vector<int64_t> steps() const;

  /// Makes unfinished(step), empty.
  void begin(int64_t step) const;
  /// Renames it to checkpoint(step). Its files must be on the disk already.
  void commit(int64_t step) const;
  /// Removes it if it can, and never throws.
  void abandon(int64_t step) const;

  /// Deletes a checkpoint, which loses its name first.
  void remove(int64_t step) const;
  /// Why the run goes on from an earlier checkpoint: this one is damaged, or lies in a cool-down that has
  /// moved.
  enum class Aside { damaged, cooled };
  /// Keeps a checkpoint under another name, which it returns.
  fs::path set_aside(int64_t step, Aside why = Aside::damaged) const;
  /// Points best_link() at a checkpoint, or removes it if there is no such.
  void link_best(int64_t step) const;
  /// Deletes what killed saves and removals left.
  void remove_leftovers() const;
  /// Removes the folder if it holds only what locking it has put there. It never throws.
  void remove_if_unused() const;

  void write_config(std::string_view text) const { write_atomically(config_file(), text); }

  /// Records where the datasets lie, so that the run resumes without --data. Each path is kept in full and as
  /// seen from the run, so that one of them survives a move.
  void write_data_paths(std::span<const fs::path> datasets) const;
  /// None if the run has not recorded any. Refuses a dataset that is in neither place.
  std::vector<fs::path> read_data_paths() const;

  /// `set` is the validation set's name, or none for the first.
  fs::path translations(int64_t step, const std::string& set = "") const;
  /// The first set's text, which is kept with its translations.
  fs::path validation_pairs() const;
  void write_translations(int64_t step, const std::string& set, std::string_view text) const;
  void remove_translations_after(int64_t step) const;

 private:
  fs::path path_;
};

}  // namespace heddle
