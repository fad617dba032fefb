/// The files of a sweep: sweep.json, which lists its variants, a run for each, and results.csv.
#pragma once

#include "io/runs/run_folder.hpp"
#include "launch/settings/overrides.hpp"

namespace heddle {

struct SweepList {
  struct Entry {
    std::string name;
    Overrides own;                 ///< what sets it apart
    std::string settings;          ///< as its config.ini will have them, if it has work left
    std::string failure;           ///< of its last attempt, which may have ended before the run could say so
    fs::file_time_type failed_at;  ///< at the latest; it is not stored, and reads as the time of the file
  };

  int64_t vocabulary = 0;  ///< its size
  std::vector<Entry> variants;
};

class SweepFolder {
 public:
  explicit SweepFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path list_file() const { return path_ / "sweep.json"; }
  fs::path results_file() const { return path_ / "results.csv"; }
  fs::path cache_file() const { return path_ / ".results.json"; }
  fs::path submissions() const { return path_ / "slurm"; }
  RunFolder run(const std::string& variant) const { return RunFolder(path_ / folder_name(variant)); }

  /// The variant's name, with %XX for what would lead elsewhere or be one of the sweep's own files.
  static std::string folder_name(const std::string& variant);

  bool exists() const { return fs::is_regular_file(list_file()); }
  /// Refuses a run's folder, and one whose results.csv is not a sweep's.
  void check_is_free() const;

  SweepList read() const;
  void write(const SweepList& list) const;

 private:
  fs::path path_;
};

}  // namespace heddle
