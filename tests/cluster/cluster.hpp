/// A test with a Slurm cluster of its own, and a small run to submit to it.
#pragma once

#include <functional>

#include "tests/support/small_run.hpp"

namespace heddle {

class WithCluster : public testing::Test {
 protected:
  /// Skips where no cluster can start.
  void SetUp() override;
  void TearDown() override;

  void start(int nodes) const;
  Outcome on_head(const Words& command) const;
  /// The first line of standard output. Throws unless the command succeeds.
  std::string slurm(const Words& command) const;

  /// Trains on two nodes with a rank each, and returns the job's id.
  std::string submit(const Words& options, const Words& more = {}) const;
  /// The same, with more steps than any machine can take.
  std::string submit_endless(const Words& options) const;
  /// Has the next attempt end a little after the newest checkpoint, and returns that step. No attempt may be
  /// running.
  int64_t set_last_step() const;

  /// A node of the running job: 0 is the batch host.
  void kill_node(int index) const;

  /// Throws if that takes many minutes.
  void wait_until(const std::string& what, const std::function<bool()>& holds) const;
  /// Until this attempt has saved a checkpoint.
  void wait_for_progress_in_attempt(int number) const;
  void wait_for_empty_queue() const;

  std::string in_run(const std::string& name) const { return small.path(out + "/" + name); }
  std::string log() const;
  nlohmann::json status() const { return nlohmann::json::parse(contents(in_run("status.json"))); }
  int64_t newest_step() const;
  void expect_the_bits_of_an_unbroken_run(int64_t steps) const;

  SmallRun small;
  std::string out = "run";

 private:
  Outcome cluster(const std::string& action, const Words& arguments = {}) const;

  Scratch home_;
};

}  // namespace heddle
