#include "parallel/groups/cores.hpp"

#include <sched.h>
#include <unistd.h>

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

}  // namespace

Cores survey_cores(const Communicator& host) {
  const std::string own = allowed_cores(0);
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
  constexpr double rounding = 1e-6;
  return {std::max(1, static_cast<int>(share + rounding)), idle};
}

}  // namespace heddle
