/// Writes a job's batch script, with every path and value quoted so that the shell expands none.
#pragma once

#include <filesystem>

#include "launch/slurm/slurm_settings.hpp"

namespace heddle {

/// One submission's files, which no later one touches. Paths are absolute.
struct JobFolder {
  std::filesystem::path path;

  std::filesystem::path script() const { return path / "job.sh"; }
  std::filesystem::path program() const { return path / "heddle"; }
  std::filesystem::path config() const { return path / "config.ini"; }
  /// The step that each attempt began from, one on each line.
  std::filesystem::path tries() const { return path / "tries"; }
  /// Of its jobs, one on each line. Attempts add their successors.
  std::filesystem::path ids() const { return path / "ids"; }
  /// Shared by all submissions of the same run, sweep or output file.
  std::filesystem::path log() const { return path.parent_path() / "log"; }
};

struct Job {
  std::string name;
  SlurmSettings slurm;
  JobFolder folder;
  std::vector<std::string> arguments;        ///< of heddle
  std::string config;                        ///< the text of folder.config(), if there is to be one
  std::optional<std::filesystem::path> run;  ///< the job tries again until this run is done
  std::filesystem::path submitted_in = std::filesystem::current_path();
  std::vector<Job> tasks;  ///< if there are any, it is an array of them, and they share its program
};

/// With this argument a training job's script only launches the ranks.
constexpr const char* launch_word = "launch";

/// As one word of bash, on one line.
std::string shell_word(const std::string& word);

/// All that sbatch is told, each as --name or --name=value.
std::vector<std::string> sbatch_options(const Job& job);

/// `owner` holds the copy of the program.
std::string batch_script(const Job& job, const JobFolder& owner);

}  // namespace heddle
