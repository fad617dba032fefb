/// Keeps a sweep's results.csv up to date, and reads again only the runs that have changed.
#pragma once

#include "launch/experiments/sweep_folder.hpp"
#include "launch/reports/results_csv.hpp"

namespace heddle {

/// Several jobs may each have one for the same sweep. None takes a lock for it: whoever writes last has seen
/// every run's last status, or else writes again.
class SweepResults {
 public:
  /// Reads the list of variants, and the rows that the last writer left in the cache.
  explicit SweepResults(SweepFolder sweep);

  /// Reads every run, and returns what results.csv then holds.
  Experiment rewrite();

  /// Looks at every run's status, and reads those that have changed or are running.
  void update();

  /// For the job that holds the sweep's lock. Unless another job has written results.csv since this one did,
  /// it looks at this variant alone.
  void update(size_t variant);

  /// The same, after that job has seen the variant fail.
  void record_failure(size_t variant, const std::string& cause);

 private:
  std::string status_version(size_t variant) const;
  bool is_current() const;
  void take(size_t variant, const RunSummary& summary);
  /// False if the run's settings have changed, on which the columns depend.
  bool read_again(size_t variant);
  void read_cache();
  void write_list();
  void write_table();
  void write_table_and_cache();

  SweepFolder sweep_;
  std::string list_version_;
  SweepList list_;
  bool has_unlisted_failures_ = false;
  std::vector<std::string> varied_;
  std::vector<std::string> status_versions_;  ///< of each run's status file, from before the run was read
  std::set<size_t> running_;                  ///< their rows change while their status does not
  std::vector<ResultLine> lines_;
  std::string table_version_;  ///< of results.csv as this object last wrote it
};

}  // namespace heddle
