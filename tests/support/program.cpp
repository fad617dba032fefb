#include "tests/support/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "parallel/core/messages.hpp"

namespace heddle {

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nout: " << outcome.out << "\nerr: " << outcome.err;
}

Process::Process(const Words& command, const std::string& input) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, streams_.write("in", input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, streams_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, streams_.write("err", "").c_str(), O_WRONLY, 0);
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const int error = posix_spawnp(&id_, command.front().c_str(), &files, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw Error("cannot start {}", command.front());
}

Process::~Process() {
  if (id_ == 0) return;
  signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::signal(int number) const { kill(id_, number); }

Outcome Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(streams_ / "out"),
          contents(streams_ / "err")};
}

Words launcher(int ranks) {
  if (ranks == 1) return {};
  return {in_source("tests/support/any-mpirun"), "-np", std::to_string(ranks)};
}

std::string usual_pmi() {
  return output_of({"--version"}).find("MPICH") == std::string::npos ? "pmix" : "pmi2";
}

Words program(int ranks) {
  const char* other = std::getenv("HEDDLE");
  return launcher(ranks) + Words{other != nullptr ? other : HEDDLE_PROGRAM};
}

Words with_failing(const std::string& call, int error, const std::string& text) {
  return {"env", "LD_PRELOAD=" HEDDLE_FAILING_CALLS, fmt::format("FAILING={} {} {}", call, error, text)};
}

Words with_counted_calls(const std::string& folder, const std::string& log) {
  return {"env", "LD_PRELOAD=" HEDDLE_COUNTED_CALLS, fmt::format("COUNTED={} {} 0", folder, log)};
}

Outcome run(const Words& command, const std::string& input) { return Process(command, input).wait(); }

std::string output_of(const Words& arguments, const std::string& input, int ranks) {
  Outcome outcome = run(program(ranks) + arguments, input);
  if (outcome.status != 0) {
    throw Error("heddle {} exited with {}:\n{}", arguments.front(), outcome.status, outcome.err);
  }
  return std::move(outcome.out);
}

testing::Matcher<Outcome> LosesRank(int rank, int signal) {
  if (usual_pmi() == "pmix")
    return Exits(128 + signal, fmt::format("process rank {} ", rank), fmt::format("signal {}", signal));
  return testing::AllOf(testing::Field("status", &Outcome::status, testing::Ne(0)),
                        testing::Field("out", &Outcome::out, testing::HasSubstr("BAD TERMINATION")));
}

std::vector<double> numbers_in(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<double>(words), {}};
}

}  // namespace heddle
