#include "tests/cluster/cluster.hpp"

#include <unistd.h>

#include <thread>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

namespace fs = std::filesystem;

constexpr const char* endless = "steps = 1000000000";
constexpr std::chrono::minutes patience{5};

}  // namespace

void WithCluster::SetUp() {
  if (geteuid() != 0) GTEST_SKIP() << "the test cluster needs root";
  for (const std::string name : {"slurmctld", "slurmd", "sbatch", "munged", "ip"}) {
    if (run({"sh", "-c", "command -v " + name}).status != 0) {
      GTEST_SKIP() << "there is no " << name << "; run launch/setup --cluster";
    }
  }
  if (const Outcome outcome = run({"unshare", "--net", "--mount", "true"}); outcome.status != 0) {
    GTEST_SKIP() << "the test cluster needs namespaces: " << outcome.err;
  }
}

void WithCluster::TearDown() {
  if (!IsSkipped()) {
    EXPECT_THAT(cluster("down"), Exits(0));
  }
  std::cout << log();
}

Outcome WithCluster::cluster(const std::string& action, const Words& arguments) const {
  return run(Words{TEST_CLUSTER, action, home_.path()} + arguments);
}

void WithCluster::start(int nodes) const {
  if (const Outcome outcome = cluster("up", {std::to_string(nodes)}); outcome.status != 0)
    throw Error("{}", outcome.err);
}

Outcome WithCluster::on_head(const Words& command) const { return cluster("run", command); }

std::string WithCluster::slurm(const Words& command) const {
  const Outcome outcome = on_head(command);
  if (outcome.status != 0) throw Error("{} exited with {}: {}", command.front(), outcome.status, outcome.err);
  return outcome.out.substr(0, outcome.out.find('\n'));
}

std::string WithCluster::submit(const Words& options, const Words& more) const {
  return slurm(program() + Words{"submit", "--nodes", "2"} + options + Words{"--"} + small.training(out) +
               more);
}

std::string WithCluster::submit_endless(const Words& options) const {
  const std::string config =
      fmt::format("[train]\n{}\nlog-every = 100000\n[checkpoint]\nevery = 200\n", endless);
  return submit(options, {"--config", small.folder().write("endless.ini", config)});
}

int64_t WithCluster::set_last_step() const {
  const int64_t last = newest_step() + 250;
  std::string config = contents(in_run("slurm/1/config.ini"));
  config.replace(config.find(endless), std::string_view(endless).size(), fmt::format("steps = {}", last));
  small.folder().write(out + "/slurm/1/config.ini", config);
  return last;
}

void WithCluster::kill_node(int index) const {
  const std::string nodes = slurm({"squeue", "--noheader", "--states=RUNNING", "--format=%N"});
  const std::string name = lines_of(on_head({"scontrol", "show", "hostnames", nodes}).out).at(index);
  EXPECT_THAT(cluster("kill-node", {name.substr(std::string_view("node").size())}), Exits(0));
}

void WithCluster::wait_until(const std::string& what, const std::function<bool()>& holds) const {
  for (const auto end = std::chrono::steady_clock::now() + patience; !holds();) {
    if (std::chrono::steady_clock::now() > end)
      throw Error("waited in vain for {}\n{}", what, on_head({"squeue"}).out);
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  }
}

void WithCluster::wait_for_progress_in_attempt(int number) const {
  const std::string start = fmt::format("attempt {}, from step ", number);
  wait_until(start, [&] {
    const std::string text = log();
    const size_t place = text.find(start);
    return place != std::string::npos && newest_step() > std::stoll(text.substr(place + start.size()));
  });
}

void WithCluster::wait_for_empty_queue() const {
  wait_until("an empty queue", [&] { return slurm({"squeue", "--noheader"}).empty(); });
}

std::string WithCluster::log() const {
  return fs::exists(in_run("slurm/log")) ? contents(in_run("slurm/log")) : "";
}

int64_t WithCluster::newest_step() const {
  int64_t newest = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(in_run("checkpoints"))) {
    const std::string name = entry.path().filename();
    if (name.starts_with("step-"))
      newest = std::max<int64_t>(newest, std::stoll(name.substr(name.find('-') + 1)));
  }
  return newest;
}

void WithCluster::expect_the_bits_of_an_unbroken_run(int64_t steps) const {
  wait_for_empty_queue();
  ASSERT_EQ(status()["state"], "done");
  const Metrics unbroken = small.train("unbroken", {"--train.steps", std::to_string(steps)}, 2);

  EXPECT_TRUE(same_curve(small.metrics(out), unbroken, 0, 0));
  EXPECT_TRUE(small.same_model(out, "unbroken"));
}

}  // namespace heddle
