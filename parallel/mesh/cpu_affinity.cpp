#include "parallel/mesh/cpu_affinity.hpp"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace heddle {

namespace {

/// A letter for each core: '1' if the process may run on it.
std::string allowed_cores(pid_t process) {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(process, sizeof set, &set);
  std::string cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) cores += CPU_ISSET(core, &set) ? '1' : '0';
  return cores;
}

/// Where OpenMP binds threads, it has already narrowed this thread's cores to the first of its places.
std::string own_cores() {
  std::string cores = allowed_cores(0);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) cores.at(id) = '1';
  }
  return cores;
}

/// The cores' worth of time that a container may use.
double quota() {
  double allowed = 0;
  double period = 0;
  return std::ifstream("/sys/fs/cgroup/cpu.max") >> allowed >> period ? allowed / period : INFINITY;
}

std::string as_ranges(const std::string& cores) {
  std::string list;
  for (size_t first = cores.find('1'); first != std::string::npos;) {
    const size_t end = std::min(cores.find('0', first), cores.size());
    list += (list.empty() ? "" : ",") + std::to_string(first) +
            (end > first + 1 ? '-' + std::to_string(end - 1) : "");
    first = cores.find('1', end);
  }
  return list;
}

}  // namespace

Cores survey_cores(const Communicator& host) {
  const std::string own = own_cores();
  const std::string launcher = allowed_cores(getppid());
  const std::vector<std::string> all = host.all_gather(own);
  double share = 0;
  int idle = 0;
  for (size_t core = 0; core < own.size(); ++core) {
    const auto users =
        std::ranges::count_if(all, [&](const std::string& cores) { return cores[core] == '1'; });
    if (own[core] == '1') share += 1.0 / static_cast<double>(users);
    if (users == 0 && launcher[core] == '1') ++idle;
  }
  // OpenMP's own default is OMP_NUM_THREADS, where that is set.
  share = std::min({share, quota() / host.size(), static_cast<double>(omp_get_max_threads())});
  constexpr double rounding = 1e-6;
  return {std::max(1, static_cast<int>(share + rounding)), idle, as_ranges(own), share + rounding < 1};
}

}  // namespace heddle
