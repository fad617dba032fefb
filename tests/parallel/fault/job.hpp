/// A job under a launcher, whose processes a test can find and harm.
#pragma once

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "tests/support/small_run.hpp"

namespace heddle {

/// Whether `condition` comes true within a time that is long even for a loaded machine.
inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(90);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

/// Slurm's own daemon does not count: behind a cut it stays, to report once the link is back.
inline bool lives(pid_t process) {
  std::string status;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), status);
  return !status.empty() && status.find(") Z ") == std::string::npos &&
         status.find("(slurmstepd)") == std::string::npos;
}

/// What heddle said as it ended, a line for each message.
inline std::vector<std::string> messages_of(const Outcome& outcome) {
  std::vector<std::string> lines = lines_of(outcome.err);
  std::erase_if(lines, [](const std::string& line) { return !line.starts_with("heddle: "); });
  return lines;
}

/// Matches an Outcome that is a failure, with one message, which matches `pattern`.
inline auto FailsWithOnly(const std::string& pattern) {
  return testing::AllOf(
      testing::Field("status", &Outcome::status, testing::Ne(0)),
      testing::ResultOf(messages_of, testing::ElementsAre(testing::ContainsRegex(pattern))));
}

class Job {
 public:
  Job(const Words& launcher, int ranks, const Words& command)
      : ranks_(ranks),
        process_(Words{"timeout", "--kill-after=5", "120"} + launcher +
                 Words{"sh", "-c",
                       R"(echo $$ $PPID > "$0/.$$"; mv "$0/.$$" "$0"/)" + rank_variable + R"(; exec "$@")",
                       ids_.path()} +
                 command) {}

  Job(int ranks, const Words& command) : Job(launcher(ranks), ranks, command) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// A test that has failed must leave nothing frozen behind.
  ~Job() {
    for (const pid_t process : survivors()) kill(process, SIGKILL);
  }

  pid_t rank(int number) const {
    const std::filesystem::path file = ids_ / std::to_string(number);
    if (!eventually([&] { return exists(file); })) throw std::runtime_error("the job did not start");
    return std::stoi(contents(file));
  }

  /// Fails the test unless the launcher ends by itself, and so does every rank and the daemon above it.
  Outcome wait() {
    const auto harmed = std::chrono::steady_clock::now();
    Outcome outcome = process_.wait();
    EXPECT_LT(std::chrono::steady_clock::now() - began_, std::chrono::seconds(120)) << outcome;
    EXPECT_TRUE(eventually([&] { return survivors().empty(); })) << outcome;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - harmed;
    std::cout << "no process is left after " << taken.count() << " s\n";
    return outcome;
  }

 private:
  std::vector<pid_t> survivors() const {
    std::vector<pid_t> found;
    for (int number = 0; number < ranks_; ++number) {
      std::ifstream file(ids_ / std::to_string(number));
      for (pid_t process = 0; file >> process;) {
        if (process > 1 && lives(process)) found.push_back(process);
      }
    }
    return found;
  }

  int ranks_;
  Scratch ids_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  Process process_;
};

}  // namespace heddle
