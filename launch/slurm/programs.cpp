#include "launch/slurm/programs.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <csignal>
#include <cstring>
#include <fstream>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

bool is_a_default_of_the_user(const std::string& variable) {
  return variable.starts_with("SQUEUE_") || variable.starts_with("SCANCEL_");
}

bool is_of_the_allocation(const std::string& variable) {
  constexpr std::array of_the_site{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"};
  return std::getenv("SLURM_JOB_ID") != nullptr && std::ranges::count(of_the_site, variable) == 0 &&
         (variable.starts_with("SLURM_") || variable.starts_with("PMIX_") || variable.starts_with("PMI_"));
}

Words without_variables(bool (*is_withheld)(const std::string&), const Words& command) {
  Words words;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable(*entry, std::strcspn(*entry, "="));
    if (is_withheld(variable)) words.push_back("--unset=" + variable);
  }
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

/// It takes a program's output in memory, since a node's /tmp may be full.
struct Capture {
  Capture() {
    if (descriptor < 0) throw Error("cannot keep a program's output: {}", std::strerror(errno));
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(descriptor); }

  Words lines() const {
    std::ifstream file(fmt::format("/proc/self/fd/{}", descriptor));
    Words all;
    for (std::string line; std::getline(file, line);) all.push_back(line);
    return all;
  }

  int descriptor = memfd_create("output", MFD_CLOEXEC);
};

}  // namespace

ChildProcess::ChildProcess(const Words& command, int output, int errors) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
  std::vector<const char*> words{"env"};
  for (const std::string& word : command) words.push_back(word.c_str());
  words.push_back(nullptr);
  const int error =
      posix_spawn(&id_, "/usr/bin/env", &files, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw Error("cannot start a program: {}", std::strerror(error));
}

void ChildProcess::reap(int options) {
  int status = 0;
  if (!status_ && TEMP_FAILURE_RETRY(waitpid(id_, &status, options)) != 0)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int ChildProcess::wait() {
  reap(0);
  return status_.value();
}

std::optional<int> ChildProcess::poll() {
  reap(WNOHANG);
  return status_;
}

void ChildProcess::signal(int number) const {
  if (!status_) kill(id_, number);
}

std::string CommandOutput::text() const {
  Words all = error_lines;
  all.insert(all.end(), lines.begin(), lines.end());
  return fmt::format("{}", fmt::join(all, "\n"));
}

CommandOutput run_command(const Words& command) {
  const Capture output;
  const Capture errors;
  ChildProcess child(without_variables(is_a_default_of_the_user, command), output.descriptor,
                     errors.descriptor);
  return {child.wait(), output.lines(), errors.lines()};
}

CommandOutput run_outside_the_allocation(const Words& command) {
  return run_command(without_variables(is_of_the_allocation, command));
}

/// The id may be followed by a cluster's name, and a site may add lines of its own.
std::string job_id_in(const std::string& line) {
  const std::string start = line.substr(0, line.find(';'));
  return boost::all(start, boost::is_digit()) ? start : "";
}

}  // namespace heddle
