#include "parallel/groups/world.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

namespace heddle {

namespace {

/// A rank's report starts with one of these letters, or is empty if all went well.
constexpr char bad_input_mark = 'i';
constexpr char failure_mark = 'f';

bool under_launcher() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Without this, each task of `srun heddle` would train alone and fight the others for the run's folder.
void refuse_tasks_without_mpi() {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  if (tasks == nullptr || std::string_view(tasks) == "1") return;
  throw InputError("srun started {} tasks that cannot find each other; use srun --mpi=pmix", tasks);
}

}  // namespace

World::World() : launched_(under_launcher()) {
  if (!launched_) {
    refuse_tasks_without_mpi();
    return;
  }
  int granted = 0;
  if (MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted) != MPI_SUCCESS) {
    throw Error("MPI did not start");
  }
  if (granted < MPI_THREAD_SERIALIZED) throw Error("this MPI cannot be called from a second thread");
  everyone_ = Communicator::everyone();
  host_ = everyone_.same_host();
}

World::~World() {
  host_ = {};
  everyone_ = {};
  if (launched_) MPI_Finalize();
}

bool World::on_terminal() const {
  if (!launched_) return isatty(STDERR_FILENO) == 1;
  // A rank's standard error is a pipe to its launcher.
  std::error_code unknown;
  const std::string file = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unknown);
  return file.starts_with("/dev/pts/") || file.starts_with("/dev/tty");
}

void World::together(const std::function<void()>& work) const {
  std::string report;
  try {
    work();
  } catch (const InputError& error) {
    report = bad_input_mark + std::string(error.what());
  } catch (const std::exception& error) {
    report = failure_mark + std::string(error.what());
  }
  const std::vector<std::string> reports = everyone_.all_gather(report);
  const auto first = std::ranges::find_if_not(reports, &std::string::empty);
  if (first == reports.end()) return;
  const bool alike = std::ranges::count(reports, *first) == size();
  const std::string where = alike ? "" : fmt::format("rank {}: ", first - reports.begin());
  throw SharedError(where + first->substr(1), first->front() == bad_input_mark);
}

void World::on_leader(const std::function<void()>& work) const {
  together([&] {
    if (leads()) work();
  });
}

std::string World::from_leader(const std::function<std::string()>& work) const {
  std::string result;
  on_leader([&] { result = work(); });
  return everyone_.all_gather(result).front();
}

}  // namespace heddle
