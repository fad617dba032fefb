#include "launch/slurm/own_job.hpp"

#include <boost/algorithm/string.hpp>
#include <ctime>
#include <sstream>
#include <thread>

#include "io/storage/files.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

CommandOutput call_slurm(const Words& command) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 30min;
  for (std::chrono::milliseconds pause = 100ms;;
       pause = std::min<std::chrono::milliseconds>(2 * pause, 10s)) {
    CommandOutput output = run_command(command);
    const auto says = [&](const char* words) { return boost::icontains(output.text(), words); };
    const bool is_away = says("unable to contact") || says("timed out") || says("zero bytes");
    if (output.succeeded() || !is_away || std::chrono::steady_clock::now() > deadline) return output;
    std::this_thread::sleep_for(pause);
  }
}

bool slurm_does(const Words& command) {
  const CommandOutput output = call_slurm(command);
  if (!output.succeeded()) note("{}", output.text());
  return output.succeeded();
}

/// A site's wrapper may print lines before it. Empty if there is none.
std::string answer_to(const Words& command) {
  const CommandOutput output = call_slurm(command);
  return output.succeeded() && !output.lines.empty() ? output.lines.back() : "";
}

std::istringstream fields_of(const std::string& id, const std::string& fields) {
  return std::istringstream(
      answer_to({"squeue", "--noheader", "--states=all", "--jobs=" + id, "--Format=" + fields}));
}

}  // namespace

OwnJob::OwnJob(std::string id, JobFolder folder, Words sbatch_options)
    : id_(std::move(id)), folder_(std::move(folder)), sbatch_options_(std::move(sbatch_options)) {}

void OwnJob::say(const std::string& message) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::ostringstream time;
  time << std::put_time(localtime_r(&now, &local), "%F %T");
  note("{} job {}: {}", time.str(), std::getenv("SLURM_JOB_ID"), message);
}

bool OwnJob::was_cancelled(const std::string& id) {
  return !id.empty() && fields_of(id, "State").str().starts_with("CANCELLED");
}

void OwnJob::begin_attempt() {
  int may_requeue = 1;
  int restarts = 0;
  if (!(fields_of(id_, "Requeue,RestartCnt") >> may_requeue >> restarts)) return;
  restarts_before_ = restarts;
  if (may_requeue == 0) submit_successor();
}

std::optional<std::string> OwnJob::end_time() const {
  const std::string time =
      answer_to({"SLURM_TIME_FORMAT=%s", "squeue", "--noheader", "--jobs=" + id_, "--format=%e"});
  return !time.empty() && boost::all(time, boost::is_digit()) ? std::optional(time) : std::nullopt;
}

/// Slurm sends the same signal and shows the same state however it ends a job.
void OwnJob::read_state() {
  std::string state;
  std::string reason;
  int restarts = 0;
  std::string preempted_at;
  fields_of(id_, "State,Reason,RestartCnt,PreemptTime") >> state >> reason >> restarts >> preempted_at;
  if (state == "RUNNING" || state.empty()) {
    state_ = State::running;
  } else if (restarts_before_ && restarts > *restarts_before_) {
    state_ = State::requeued;
  } else if (reason == "TimeLimit" || reason == "NodeDown" || preempted_at.find_first_of("0123456789") == 0) {
    state_ = State::evicted;
  } else {
    state_ = State::cancelled;
  }
}

std::string OwnJob::queue_next_attempt() {
  if (!successor_.empty()) return successor_;
  bool is_requeued = false;
  if (state_ == State::running) {
    // Incomplete keeps a job that was cancelled a moment ago from coming back. scontrol succeeds even so.
    is_requeued = slurm_does({"scontrol", "requeue", "Incomplete", id_});
    read_state();
  }
  if (state_ == State::evicted) is_requeued |= slurm_does({"scontrol", "requeue", id_});
  if (is_requeued || state_ == State::requeued) return id_;
  if (state_ != State::cancelled) submit_successor();
  return successor_;
}

void OwnJob::submit_successor() {
  Words command{"sbatch", "--parsable"};
  command.insert(command.end(), sbatch_options_.begin(), sbatch_options_.end());
  command.insert(command.end(), {"--dependency=afterany:" + id_, folder_.script(), id_});
  const CommandOutput output = call_slurm(command);
  for (const std::string& line : output.lines) {
    if (output.succeeded() && !job_id_in(line).empty()) successor_ = job_id_in(line);
  }
  if (successor_.empty()) return note("{}", output.text());
  try {
    File(folder_.ids(), File::Mode::append).write(successor_ + '\n');
  } catch (const Error& error) {
    warn("{}", error.what());
  }
  say("its successor is job " + successor_);
}

void OwnJob::cancel_successor() {
  if (!successor_.empty()) slurm_does({"scancel", std::exchange(successor_, "")});
}

}  // namespace heddle
