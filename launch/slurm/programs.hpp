/// Runs other programs: Slurm's commands, and an attempt's launcher. No shell reads their words.
#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

namespace heddle {

using Words = std::vector<std::string>;

class ChildProcess {
 public:
  /// It reads nothing, and writes to these descriptors.
  explicit ChildProcess(const Words& command, int output = STDOUT_FILENO, int errors = STDERR_FILENO);

  /// Its exit status, or 128 + the signal that ended it.
  int wait();
  /// The same if it has ended.
  std::optional<int> poll();
  void signal(int number) const;

 private:
  void reap(int options);

  pid_t id_ = 0;
  std::optional<int> status_;
};

struct CommandOutput {
  int status;
  Words lines;
  Words error_lines;

  bool succeeded() const { return status == 0; }
  /// Of both streams.
  std::string text() const;
};

/// Without the variables that hold a user's defaults for squeue and scancel.
CommandOutput run_command(const Words& command);

/// Nor with those of an allocation that this process runs in, which a new job's srun would take for options.
CommandOutput run_outside_the_allocation(const Words& command);

/// From the output of sbatch --parsable. Empty if it has none.
std::string job_id_in(const std::string& line);

}  // namespace heddle
