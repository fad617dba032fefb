/// Runs other programs: Slurm's commands, and an attempt's launcher. No shell reads their words.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace heddle {

using Words = std::vector<std::string>;

class ChildProcess {
 public:
  /// It reads nothing, and writes to this descriptor or else where this process does.
  explicit ChildProcess(const Words& command, int output = -1);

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
  Words lines;  ///< of standard output and standard error

  bool succeeded() const { return status == 0; }
  std::string text() const;
};

/// Without the variables that would change what Slurm's commands do: a user's defaults for squeue and
/// scancel, and those of an allocation that this process runs in.
CommandOutput run_command(const Words& command);

/// From the output of sbatch --parsable. Empty if it has none.
std::string job_id_in(const std::string& line);

}  // namespace heddle
