#include "parallel/core/launcher.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace heddle {

namespace {

/// The programs of Open MPI 4 and 5, and Hydra's. Slurm looks after its own.
constexpr std::array<std::string_view, 8> launchers{"orterun", "orted", "mpirun",        "prterun",
                                                    "prte",    "prted", "mpiexec.hydra", "hydra_pmi_proxy"};

/// It polls often, so that it ends with the launcher and never kills a later process of the same id.
constexpr const char* reaper = R"(
for tick in $(seq 25); do kill -0 "$0" || exit; sleep 0.2; done
kill -KILL "$0")";

pid_t parent_of(pid_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  pid_t parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:") status >> parent;
  }
  return parent;
}

/// A shell or a profiler may stand in between.
std::optional<pid_t> nearest_launcher() {
  for (pid_t process = getppid(); process > 1; process = parent_of(process)) {
    std::error_code unknown;
    const std::string name =
        std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), unknown).filename();
    if (std::ranges::count(launchers, name) > 0) return process;
  }
  return std::nullopt;
}

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::optional(std::atoi(text)) : std::nullopt;
}

}  // namespace

/// An mpirun under Slurm starts its daemons with srun, so its own variables come first.
std::optional<Launch> find_launch() {
  using enum Launch::By;
  if (const auto rank = number_in("OMPI_COMM_WORLD_RANK"))
    return Launch{open_mpi, *rank, number_in("OMPI_COMM_WORLD_SIZE").value_or(1), true};
  const std::optional<int> rank = number_in("PMIX_RANK") ? number_in("PMIX_RANK") : number_in("PMI_RANK");
  const int ranks = number_in("PMI_SIZE").value_or(1);
  if (rank && number_in("MPI_LOCALNRANKS")) return Launch{hydra, *rank, ranks, true};
  if (const auto tasks = number_in("SLURM_STEP_NUM_TASKS"))
    return Launch{srun, rank.value_or(number_in("SLURM_PROCID").value_or(0)), *tasks, rank.has_value()};
  return rank ? std::optional(Launch{another, *rank, ranks, true}) : std::nullopt;
}

void end_launcher_if_it_lingers() {
  const std::optional<pid_t> launcher = nearest_launcher();
  if (!launcher) return;
  // The launcher kills a rank's whole process group, and waits for the end of its output.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  }
  // Hydra also waits for its other descriptors, which a rank inherits.
  std::error_code unknown;
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd", unknown)) {
    const int descriptor = std::stoi(open.path().filename());
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&files, descriptor);
  }
  const std::string id = std::to_string(*launcher);
  const std::array<const char*, 5> words{"sh", "-c", reaper, id.c_str(), nullptr};
  pid_t child = 0;
  (void)posix_spawn(&child, "/bin/sh", &files, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
}

}  // namespace heddle
