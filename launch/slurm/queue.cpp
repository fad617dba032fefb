#include "launch/slurm/queue.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <fstream>
#include <sstream>

#include "launch/slurm/programs.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// For a command on a login node.
CommandOutput run_or_refuse(const Words& command) {
  CommandOutput output = run_outside_the_allocation(command);
  if (output.status == 127)
    throw InputError("there is no {} on the PATH; is this a Slurm login node?", command.front());
  return output;
}

/// 0 if there is none.
int last_submission(const fs::path& submissions) {
  int last = 0;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(submissions, absent)) {
    const std::string name = entry.path().filename();
    int number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    if (name == std::to_string(number)) last = std::max(last, number);
  }
  return last;
}

/// Adds each folder that it makes to `made`.
void write_files(const Job& job, const JobFolder& owner, std::vector<fs::path>& made) {
  make_writable_folder(job.folder.path.parent_path());
  if (!fs::create_directory(job.folder.path)) {
    throw InputError("another heddle submit has just made {}", job.folder.path.string());
  }
  made.push_back(job.folder.path);
  if (!job.config.empty()) write_atomically(job.folder.config(), job.config);
  write_atomically(job.folder.script(), batch_script(job, owner));
  for (const Job& task : job.tasks) write_files(task, owner, made);
}

std::string call_sbatch(const Job& job) {
  Words command = sbatch_options(job);
  command.insert(command.begin(), {"sbatch", "--parsable"});
  command.push_back(job.folder.script());
  const CommandOutput output = run_or_refuse(command);
  if (output.succeeded() && !output.error_lines.empty()) note("{}", fmt::join(output.error_lines, "\n"));
  std::string id;
  for (const std::string& line : output.lines) {
    if (!job_id_in(line).empty()) {
      id = job_id_in(line);
    } else if (output.succeeded()) {
      note("{}", line);
    }
  }
  if (!output.succeeded() || id.empty()) throw InputError("sbatch did not take the job: {}", output.text());
  return id;
}

}  // namespace

JobFolder next_job_folder(const fs::path& submissions) {
  return {submissions / std::to_string(last_submission(submissions) + 1)};
}

JobFolder last_job_folder(const fs::path& submissions) {
  return {submissions / std::to_string(last_submission(submissions))};
}

std::vector<QueuedJob> queued_jobs(const fs::path& submissions) {
  const JobFolder folder = last_job_folder(submissions);
  std::ifstream file(folder.ids());
  const Words ids{std::istream_iterator<std::string>(file), {}};
  if (ids.empty()) return {};
  const CommandOutput output =
      run_or_refuse({"squeue", "--noheader", "--array", fmt::format("--jobs={}", fmt::join(ids, ",")),
                     "--format=%i %T %Z"});
  // That is how squeue says that it has forgotten a job.
  if (!output.succeeded() && !boost::contains(output.text(), "Invalid job id")) {
    throw Error("cannot learn whether job {} is still queued: {}", ids.back(), output.text());
  }
  std::vector<QueuedJob> queued;
  for (const std::string& line : output.lines) {
    std::string id;
    std::string state;
    std::string its_folder;
    std::getline(std::istringstream(line) >> id >> state >> std::ws, its_folder);
    // A copy of a run has its original's ids. A task works in its array's folder, which is in the sweep.
    const bool is_task = id.find('_') != std::string::npos;
    const fs::path theirs = is_task ? fs::path(its_folder).parent_path().parent_path() : fs::path(its_folder);
    const fs::path ours = is_task ? submissions / ".." / ".." : folder.path;
    std::error_code unknown;
    const bool is_anothers = fs::exists(theirs, unknown) && !fs::equivalent(theirs, ours, unknown);
    if (std::ranges::count(ids, id) > 0 && !is_anothers) queued.push_back({id, state == "PENDING"});
  }
  std::ranges::sort(queued, {}, [&](const QueuedJob& job) { return std::ranges::find(ids, job.id); });
  return queued;
}

Status with_slurm_state(Status status, const RunFolder& run) {
  using enum Status::State;
  // An attempt names no process when it gives up.
  const bool died = status.state == failed && status.process != 0;
  if (status.state != queued && status.state != running && !died) return status;
  try {
    const std::vector<QueuedJob> jobs = queued_jobs(run.submissions());
    const bool all_wait = !jobs.empty() && std::ranges::all_of(jobs, &QueuedJob::waits);
    if (status.state == running && !all_wait) return status;
    if (!jobs.empty()) return {queued, status.cause, jobs.front().id};
    return died ? status : Status{stopped, "the job has left the queue", status.job};
  } catch (const Error& error) {
    warn("{}", error.what());
    return status;
  }
}

void check_setup(const SlurmSettings& slurm) {
  for (const std::string& line : slurm.setup) {
    const CommandOutput output = run_or_refuse({"bash", "-n", "-c", "--", line});
    if (!output.succeeded())
      throw InputError("the set-up line '{}' is not whole bash: {}", line, output.text());
  }
}

void check_launcher(const SlurmSettings& slurm) {
  if (slurm.launcher == Launcher::mpirun && mpi_library().open_mpi_release >= 5)
    warn("when Slurm ends a job, Open MPI 5's mpirun leaves no time to save; srun does");
  if (slurm.launcher != Launcher::srun) return;
  const CommandOutput output = run_or_refuse({"srun", "--mpi=list"});
  if (output.succeeded() && !output.text().empty() && !boost::contains(output.text(), slurm.pmi)) {
    throw InputError(
        "srun --mpi=list shows no {}, through which the ranks of {} find each other; name another with "
        "--pmi, or use --launcher mpirun",
        slurm.pmi, mpi_library().name);
  }
}

std::string queue(const Job& job) {
  std::vector<fs::path> made;
  std::string id;
  try {
    write_files(job, job.folder, made);
    // This is the running program, even if a build has replaced its file since.
    fs::copy_file("/proc/self/exe", job.folder.program());
    sync_to_disk(job.folder.program());
    id = call_sbatch(job);
  } catch (const std::exception&) {
    std::error_code ignored;
    for (const fs::path& folder : made) {
      fs::remove_all(folder, ignored);
      fs::remove(folder.parent_path(), ignored);
    }
    throw;
  }
  File(job.folder.ids(), File::Mode::append).write(id + '\n');
  for (size_t i = 0; i < job.tasks.size(); ++i) {
    File(job.tasks[i].folder.ids(), File::Mode::append).write(task_id(id, i) + '\n');
  }
  return id;
}

}  // namespace heddle
