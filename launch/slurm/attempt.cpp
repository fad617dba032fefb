#include "launch/slurm/attempt.hpp"

#include <atomic>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "launch/options/exit_status.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

using JobState = OwnJob::State;
using RunStatus = Status::State;

std::atomic<bool> is_signalled = false;

void on_stop_signals(void (*handler)(int)) {
  for (const int number : {SIGTERM, SIGUSR1}) (void)std::signal(number, handler);
}

/// Without control characters, and without bytes that are not UTF-8.
std::string printable(std::string text) {
  using Json = nlohmann::json;
  std::erase_if(text, [](unsigned char letter) { return letter < ' '; });
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::ignore));
}

}  // namespace

Attempt::Attempt(RunFolder run, JobFolder folder, OwnJob job, int tries)
    : run_(std::move(run)), folder_(std::move(folder)), job_(std::move(job)), tries_(tries) {}

int Attempt::run(const std::string& predecessor) {
  on_stop_signals([](int) { is_signalled = true; });
  if (OwnJob::was_cancelled(predecessor))
    return end_as_cancelled(fmt::format("job {} was cancelled, and so is this one", predecessor));
  if (const End over = !first_steps().empty() ? end_if_run_is_over() : End()) return *over;
  if (const End over = end_if_no_attempt_should_follow()) return *over;

  // Each attempt notes the step that it starts from, so that one which dies with its node counts too.
  std::ofstream(folder_.tries(), std::ios::app) << newest_step() << '\n';
  const auto number = static_cast<int>(std::max<size_t>(1, first_steps().size()));
  const char* nodes = std::getenv("SLURM_JOB_NODELIST");
  OwnJob::say(
      fmt::format("attempt {}, from step {}, on {}", number, newest_step(), nodes != nullptr ? nodes : ""));
  job_.begin_attempt();
  return follow_up(launch(number));
}

/// Returns the launcher's exit status.
int Attempt::launch(int number) {
  // With this set, in a successor too, train waits for the lock of a node that has died.
  Words command{fmt::format("SLURM_RESTART_COUNT={}", number - 1)};
  // train saves and exits ahead of this time. Slurm before 23.02 does not set it.
  if (const auto time = job_.end_time()) command.push_back("SLURM_JOB_END_TIME=" + *time);
  command.insert(command.end(), {"bash", folder_.script(), launch_word});
  ChildProcess launcher(command);
  while (!is_signalled && !launcher.poll()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  // Every launcher passes SIGUSR1 on to the ranks, which then save.
  if (is_signalled) launcher.signal(SIGUSR1);
  // Slurm signals all processes of a job that it ends, the scontrol that requeues it included.
  on_stop_signals(SIG_IGN);

  // If Slurm is ending the job, it may kill this process before the ranks have saved.
  job_.read_state();
  if (job_.state() == JobState::cancelled) job_.cancel_successor();
  if (job_.state() == JobState::evicted || job_.state() == JobState::requeued)
    next_ = job_.queue_next_attempt();
  if (status().state == RunStatus::running) {
    if (job_.state() == JobState::cancelled) set_status(RunStatus::stopped, "signal");
    if (!next_.empty()) set_status(RunStatus::queued, "", next_);
  }
  const int code = launcher.wait();
  if (job_.state() == JobState::running && is_signalled) job_.read_state();
  return code;
}

int Attempt::follow_up(int code) {
  if (const End over = code == exit_status::bad_input ? end_if_input_is_bad() : End()) return *over;
  if (const End over = end_if_run_is_over()) return *over;
  // A full disk may have had no room for the status.
  std::error_code absent;
  if (code == 0 &&
      fs::last_write_time(run_.model_file(), absent) > fs::last_write_time(folder_.tries(), absent))
    return end(0, "training is done");
  if (job_.state() != JobState::cancelled) {
    if (const End over = end_if_no_attempt_should_follow()) return *over;
    if (next_.empty()) next_ = job_.queue_next_attempt();
  }
  if (job_.state() == JobState::cancelled || OwnJob::was_cancelled(job_.successor()))
    return end_as_cancelled(fmt::format("cancelled at step {}", newest_step()));
  if (next_.empty()) return give_up("Slurm would neither requeue the job nor take a successor");
  const bool has_failed = code != exit_status::stopped_and_saved && job_.state() == JobState::running;
  set_status(RunStatus::queued, has_failed ? failure() : "", next_);
  OwnJob::say(
      fmt::format("the launcher exited with {}; job {} goes on from step {}", code, next_, newest_step()));
  return code;
}

Attempt::End Attempt::end_if_run_is_over() {
  const Status last = status();
  if (last.state == RunStatus::done) return end(0, "training is done");
  if (last.state == RunStatus::diverged) return end(1, "giving up: training has diverged");
  if (last.state == RunStatus::stopped && last.cause == "stop file")
    return end(0, "stopped by the stop file");
  return std::nullopt;
}

Attempt::End Attempt::end_if_no_attempt_should_follow() {
  if (std::error_code unknown; fs::exists(run_.stop_file(), unknown)) {
    fs::remove(run_.stop_file(), unknown);
    set_status(RunStatus::stopped, "stop file");
    return end(0, "stopped by the stop file");
  }
  const std::vector<int64_t> steps = first_steps();
  if (std::ssize(steps) < tries_ || std::count(steps.end() - tries_, steps.end(), newest_step()) < tries_)
    return std::nullopt;
  return give_up(fmt::format("{} attempts in a row saved no checkpoint: {}", tries_, failure()));
}

/// What one rank alone refuses, or what this job has got past before, is more likely a node's fault.
Attempt::End Attempt::end_if_input_is_bad() {
  const std::string cause = failure();
  const bool is_one_ranks =
      cause.starts_with("rank ") && cause.find_first_not_of("0123456789", 5) == cause.find(": ");
  const std::vector<int64_t> steps = first_steps();
  if (is_one_ranks || steps.empty() || steps.front() != newest_step()) return std::nullopt;
  set_status(RunStatus::failed, "bad input: " + cause);
  return end(exit_status::bad_input, "giving up: another attempt cannot mend bad input");
}

int Attempt::end(int code, const std::string& message) {
  job_.cancel_successor();
  OwnJob::say(message);
  return code;
}

int Attempt::give_up(const std::string& cause) {
  set_status(RunStatus::failed, cause);
  return end(1, "giving up: " + cause);
}

int Attempt::end_as_cancelled(const std::string& message) {
  set_status(RunStatus::stopped, "signal");
  return end(0, message);
}

void Attempt::set_status(Status::State state, const std::string& cause, const std::string& job) const {
  write_status(run_, {state, cause, job.empty() ? job_.id() : job});
}

/// A node that has lost the run's file system must still queue the next attempt, so this throws nothing.
Status Attempt::status() const {
  try {
    return read_status(run_).value_or(Status{RunStatus::queued});
  } catch (const std::exception&) {
    return {RunStatus::queued};
  }
}

/// Nor does this.
int64_t Attempt::newest_step() const {
  try {
    const std::vector<int64_t> steps = run_.steps();
    return steps.empty() ? 0 : steps.back();
  } catch (const std::exception&) {
    return 0;
  }
}

/// Of each attempt so far.
std::vector<int64_t> Attempt::first_steps() const {
  std::ifstream file(folder_.tries());
  return {std::istream_iterator<int64_t>(file), {}};
}

/// Why the latest attempt failed: heddle's first message in its part of the log.
std::string Attempt::failure() const {
  constexpr std::string_view message = "heddle: ";
  std::string first;
  std::ifstream log(folder_.log());
  for (std::string line; std::getline(log, line);) {
    if (line.find(": attempt ") != std::string::npos && line.find(", from step ") != std::string::npos)
      first.clear();
    if (first.empty() && line.starts_with(message)) first = line.substr(message.size());
  }
  if (!first.empty()) return printable(first);
  return status().state == RunStatus::failed ? status().cause : "see slurm/log in the run";
}

}  // namespace heddle
