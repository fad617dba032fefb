/// A small run, and a Slurm whose jobs start only when a test says so. `mock_slurm` is its commands.
#pragma once

#include "tests/support/small_run.hpp"

namespace heddle {

class WithMockSlurm : public testing::Test {
 protected:
  WithMockSlurm();

  Words in_folder(const std::string& folder) const {
    return {"env", "--chdir=" + folder, "PATH=" + mock.path().string() + ":" + std::getenv("PATH")};
  }

  /// From the small run's folder.
  Outcome submit_command(const Words& arguments) const {
    return run(in_folder(small.folder().path()) + program() + Words{"submit"} + arguments);
  }

  Outcome submit(const Words& options = {}, const Words& more = {}) const {
    return submit_command(
        options + Words{"--", "train", "--config", "small.ini", "--data", "data", "--out", out} + more);
  }

  std::string in_run(const std::string& name) const { return small.path(out + "/" + name); }

  /// Starts an attempt of the run's first submission, from another folder.
  Words an_attempt(const std::string& id = "101") const {
    return in_folder("/") + Words{"SLURM_JOB_ID=" + id, "bash", in_run("slurm/1/job.sh")};
  }

  /// State, cause and job.
  Words status() const {
    const auto found = nlohmann::json::parse(contents(in_run("status.json")));
    return {found["state"], found["cause"], found["job"]};
  }

  /// Of one command, each as a line.
  Words calls(const std::string& command) const {
    Words lines = lines_of(contents(mock / "calls"));
    std::erase_if(lines, [&](const std::string& line) { return !line.starts_with(command); });
    return lines;
  }

  /// Of a command's last call.
  Words words(const std::string& command) const {
    std::istringstream stream(contents(mock / (command + ".words")));
    Words all;
    for (std::string word; std::getline(stream, word, '\0');) all.push_back(word);
    return all;
  }

  SmallRun small;
  Scratch mock;
  std::string out = "run";
};

}  // namespace heddle
