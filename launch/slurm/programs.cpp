#include "launch/slurm/programs.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <csignal>
#include <cstring>
#include <sstream>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

/// A new job inherits the environment, and its srun would take an allocation's variables for options.
bool is_withheld(const std::string& variable) {
  if (variable.starts_with("SQUEUE_") || variable.starts_with("SCANCEL_")) return true;
  constexpr std::array of_the_site{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"};
  const bool in_an_allocation = std::getenv("SLURM_JOB_ID") != nullptr;
  return in_an_allocation && std::ranges::count(of_the_site, variable) == 0 &&
         (variable.starts_with("SLURM_") || variable.starts_with("PMIX_") || variable.starts_with("PMI_"));
}

}  // namespace

ChildProcess::ChildProcess(const Words& command, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (output >= 0) posix_spawn_file_actions_adddup2(&files, output, stream);
  }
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

std::string CommandOutput::text() const { return fmt::format("{}", fmt::join(lines, "\n")); }

CommandOutput run_command(const Words& command) {
  Words words;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable(*entry, std::strcspn(*entry, "="));
    if (is_withheld(variable)) words.push_back("--unset=" + variable);
  }
  words.insert(words.end(), command.begin(), command.end());
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  if (!file) throw Error("cannot make a temporary file: {}", std::strerror(errno));
  CommandOutput output{ChildProcess(words, fileno(file.get())).wait()};
  std::string text(lseek(fileno(file.get()), 0, SEEK_END), '\0');
  text.resize(std::max<ssize_t>(0, pread(fileno(file.get()), text.data(), text.size(), 0)));
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) output.lines.push_back(line);
  return output;
}

/// The id may be followed by a cluster's name, and a site may add lines of its own.
std::string job_id_in(const std::string& line) {
  const std::string start = line.substr(0, line.find(';'));
  return boost::all(start, boost::is_digit()) ? start : "";
}

}  // namespace heddle
