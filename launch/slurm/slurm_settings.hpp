/// What a job asks of Slurm. submit's flags and the keys of a [slurm] section both come from this table.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launch/options/command_line.hpp"
#include "parallel/groups/mpi_library.hpp"

namespace heddle {

enum class Launcher { srun, mpirun };

struct SlurmSettings {
  int nodes = 1;
  std::optional<int> given_ranks_per_node;
  int gpus_per_node = 0;
  bool gpus_are_given = false;  ///< even as 0
  std::string gpu_type;
  std::optional<int> cpus_per_rank;
  std::string time;
  std::string partition;
  std::string account;
  std::vector<std::string> sbatch_options;  ///< each as --name or --name=value
  std::vector<std::string> setup;           ///< lines of bash
  Launcher launcher = Launcher::srun;
  std::string pmi = mpi_library().usual_pmi();
  bool tensor_across_nodes = false;
  int tries = 5;
  int at_once = 0;  ///< tasks of an array; 0 for any number

  int ranks_per_node() const { return given_ranks_per_node.value_or(std::max(1, gpus_per_node)); }
  int ranks() const { return nodes * ranks_per_node(); }
  /// Also by an option or a variable of sbatch's own.
  bool has_gpus() const;

  /// Asks for the cores and the GPU that each rank is set to use, unless the user has said how many to ask
  /// for. A rank with a GPU also gets enough cores and memory, which includes so many `host_bytes`.
  void provide(int threads, bool gpu, int64_t host_bytes = 0);

  /// Refuses tensor groups of this size that would lie on several nodes, unless that is asked for.
  void check_tensor_groups(int tensor) const;
};

struct SlurmSetting {
  std::string name;  ///< of the flag, and of the key under [slurm]
  std::string placeholder;
  std::string help;
  std::function<void(SlurmSettings&, const std::string&)> parse;
  bool repeatable = false;  ///< whether a further value joins the earlier ones, and does not replace them
};

const std::vector<SlurmSetting>& slurm_table();

/// Names and values that are known to be valid, in the order in which they take effect.
using SlurmOverrides = std::vector<std::pair<std::string, std::string>>;

/// Refuses an unknown name, naming the nearest.
const SlurmSetting& find_slurm_setting(const std::string& name);

/// The flag adds its checked values to `given`.
void add_slurm_option(CommandLine& line, const SlurmSetting& setting, SlurmOverrides& given);

SlurmSettings slurm_settings_of(const SlurmOverrides& overrides);

}  // namespace heddle
