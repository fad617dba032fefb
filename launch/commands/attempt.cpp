#include "launch/slurm/attempt.hpp"

#include "launch/commands/commands.hpp"

namespace heddle {

int attempt_command(Arguments arguments) {
  constexpr auto required = CommandLine::Times::required;
  fs::path run;
  JobFolder folder;
  int tries = 0;
  std::string predecessor;
  std::string id;
  CommandLine line(
      "heddle attempt --run RUN --submission FOLDER --tries N -- [OPTION OF SBATCH]...",
      "The batch script of heddle submit calls this. It has that script launch the ranks, passes Slurm's\n"
      "signals on to them, and then requeues the job or submits a successor, unless the run is over.",
      "heddle attempt --run run --submission run/slurm/1 --tries 5 -- --nodes=2");
  line.option("run", "RUN", "the run that the job trains", into(run), required);
  line.option("submission", "FOLDER", "the folder of the job's script", into(folder.path), required);
  line.option("tries", "N", "as for heddle submit", into(tries, Between{1, 1000}), required);
  line.option("after", "ID", "the job that this one succeeds", into(predecessor));
  line.option("task", "ID", "this job's own id, if it is a task of an array", into(id));
  const auto dashes = std::ranges::find(arguments, "--");
  line.parse({arguments.begin(), dashes});
  const char* slurm_id = std::getenv("SLURM_JOB_ID");
  if (slurm_id == nullptr) throw InputError("attempt runs only in a Slurm job; heddle submit queues one");
  const std::vector<std::string> sbatch_options(dashes + (dashes == arguments.end() ? 0 : 1),
                                                arguments.end());
  return Attempt(RunFolder(run), folder, OwnJob(id.empty() ? slurm_id : id, folder, sbatch_options), tries)
      .run(predecessor);
}

}  // namespace heddle
