#include "launch/slurm/batch_script.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>

#include "launch/slurm/programs.hpp"

namespace heddle {

namespace {

constexpr std::string_view launching =
#include "launching.bash.inc"
    ;

bool is_plain(const std::string& word) {
  return !word.empty() && boost::all(word, boost::is_alnum() || boost::is_any_of("-_./:=@%+,"));
}

/// A flag and its value share a line.
std::string array(const std::string& name, const Words& words) {
  std::string text = name + "=(";
  bool after_flag = false;
  for (const std::string& word : words) {
    const bool is_flag = word.starts_with('-');
    text += (after_flag && !is_flag ? " " : "\n  ") + shell_word(word);
    after_flag = is_flag;
  }
  return text + (words.empty() ? ")\n" : "\n)\n");
}

/// Escapes a path for --output. If it has a backslash, sbatch expands no % in it, but drops single
/// backslashes.
std::string file_pattern(const std::string& path) {
  const std::string special = path.find('\\') == std::string::npos ? "%" : "\\";
  return boost::replace_all_copy(path, special, special + special);
}

/// sbatch reads its own lines by rules that are not the shell's, and finds these two words anywhere in them.
bool fits_a_directive(const std::string& option) {
  return is_plain(option) && !boost::icontains(option, "hetjob") && !boost::icontains(option, "packjob");
}

Words mpirun(const SlurmSettings& slurm) {
  const MpiLibrary library = mpi_library();
  Words words{"mpirun", "-np", std::to_string(slurm.ranks()), "--bind-to", "none"};
  if (library.family != MpiLibrary::Family::open_mpi) {
    words.insert(words.end(), {"-ppn", std::to_string(slurm.ranks_per_node())});
    return words;
  }
  words.insert(words.end(), {"--map-by", fmt::format("ppr:{}:node", slurm.ranks_per_node())});
  // After SIGTERM the ranks have twice so many seconds to save. More would delay every exit but that with 0.
  if (library.open_mpi_release < 5) words.insert(words.end(), {"--mca", "odls_base_sigkill_timeout", "5"});
  return words;
}

Words srun(const SlurmSettings& slurm) {
  // Killing the ranks as soon as one has failed would hide their exit status behind SIGKILL's.
  Words words{"srun",
              "--mpi=" + slurm.pmi,
              fmt::format("--ntasks={}", slurm.ranks()),
              fmt::format("--ntasks-per-node={}", slurm.ranks_per_node()),
              "--kill-on-bad-exit=0",
              "--wait=30"};
  // Since Slurm 22.05, srun does not inherit it.
  if (slurm.cpus_per_rank) words.push_back(fmt::format("--cpus-per-task={}", *slurm.cpus_per_rank));
  return words;
}

/// The script's first start hands over to `heddle attempt`, which starts it again for the rest.
std::string attempt_dispatch(const Job& job, const JobFolder& owner) {
  Words attempt{owner.program(), "attempt",       "--run",   job.run.value(),
                "--submission",  job.folder.path, "--tries", std::to_string(job.slurm.tries)};
  // No set-up line has run by then, and with --export=NONE the program would not find its libraries.
  const char* libraries = std::getenv("LD_LIBRARY_PATH");
  const std::string setting = libraries != nullptr ? "LD_LIBRARY_PATH=" + shell_word(libraries) + ' ' : "";
  return fmt::format(
      R"(# heddle attempt starts this script again to launch the ranks, and then queues the next attempt.
# $1 is the job that this one succeeds, and $2 the id of a task of an array.
{}{}[[ ${{1:-}} == {} ]] ||
  {}exec "${{attempt[@]}}" ${{1:+--after "$1"}} ${{2:+--task "$2"}} -- "${{sbatch_options[@]}}"

)",
      array("attempt", attempt), array("sbatch_options", sbatch_options(job)), launch_word, setting);
}

/// Each task of an array runs an ordinary job's script, and passes it the id that Slurm knows the task by.
std::string array_task_dispatch(const Job& job) {
  Words scripts;
  Words logs;
  for (const Job& task : job.tasks) {
    scripts.push_back(task.folder.script());
    logs.push_back(task.folder.log());
  }
  return array("scripts", scripts) + array("logs", logs) +
         R"(
task=$SLURM_ARRAY_TASK_ID
exec bash "${scripts[task]}" "" "${SLURM_ARRAY_JOB_ID}_$task" >>"${logs[task]}" 2>&1
)";
}

}  // namespace

std::string shell_word(const std::string& word) {
  if (is_plain(word) && word.find(',') == std::string::npos) return word;
  if (boost::all(word, !boost::is_cntrl() && !boost::is_any_of("'\\$`"))) return "'" + word + "'";
  std::string text = "$'";
  for (const char letter : word) {
    if (letter == '\'' || letter == '\\') text += '\\';
    text += boost::is_cntrl()(letter) ? fmt::format("\\x{:02x}", int{letter}) : std::string(1, letter);
  }
  return text + "'";
}

Words sbatch_options(const Job& job) {
  const SlurmSettings& slurm = job.slurm;
  Words options{"--job-name=" + job.name, fmt::format("--nodes={}", slurm.nodes),
                fmt::format("--ntasks-per-node={}", slurm.ranks_per_node())};
  if (slurm.cpus_per_rank) options.push_back(fmt::format("--cpus-per-task={}", *slurm.cpus_per_rank));
  if (slurm.gpus_per_node > 0) {
    options.push_back(fmt::format("--gpus-per-node={}{}{}", slurm.gpu_type, slurm.gpu_type.empty() ? "" : ":",
                                  slurm.gpus_per_node));
  }
  if (!job.tasks.empty()) {
    options.push_back(fmt::format("--array=0-{}{}", job.tasks.size() - 1,
                                  slurm.at_once > 0 ? fmt::format("%{}", slurm.at_once) : ""));
  }
  if (!slurm.time.empty()) options.push_back("--time=" + slurm.time);
  if (!slurm.partition.empty()) options.push_back("--partition=" + slurm.partition);
  if (!slurm.account.empty()) options.push_back("--account=" + slurm.account);
  options.push_back("--chdir=" + job.folder.path.string());
  options.push_back("--output=" + file_pattern(job.folder.log()));
  options.emplace_back("--open-mode=append");
  if (std::ranges::count(slurm.sbatch_options, "--no-requeue") == 0) options.emplace_back("--requeue");
  std::ranges::remove_copy(slurm.sbatch_options, std::back_inserter(options), "--mem=default");
  return options;
}

std::string batch_script(const Job& job, const JobFolder& owner) {
  const Words options = sbatch_options(job);
  std::string text = "#!/usr/bin/env bash\n# Written by heddle submit.\n";
  for (const std::string& option : options) {
    if (fits_a_directive(option)) text += "#SBATCH " + option + '\n';
  }
  text += '\n';
  if (!job.tasks.empty()) return text + array_task_dispatch(job);
  if (job.run) text += attempt_dispatch(job, owner);
  text += fmt::format("submitted_in={}\n", shell_word(job.submitted_in));
  if (job.slurm.cpus_per_rank) text += fmt::format("export OMP_NUM_THREADS={}\n", *job.slurm.cpus_per_rank);
  Words heddle{owner.program()};
  heddle.insert(heddle.end(), job.arguments.begin(), job.arguments.end());
  text += array("setup", job.slurm.setup) +
          array("launcher", job.slurm.launcher == Launcher::mpirun ? mpirun(job.slurm) : srun(job.slurm)) +
          array("heddle", heddle);
  return fmt::format("{}\n{}", text, launching);
}

}  // namespace heddle
