#include "io/runs/status.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <fstream>
#include <nlohmann/json.hpp>

#include "io/runs/run_lock.hpp"
#include "parallel/core/host.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

using Json = nlohmann::json;
using enum Status::State;

NLOHMANN_JSON_SERIALIZE_ENUM(Status::State, {{stopped, "stopped"},
                                             {queued, "queued"},
                                             {running, "running"},
                                             {failed, "failed"},
                                             {diverged, "diverged"},
                                             {done, "done"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Status, state, cause, job, host, process)

namespace {

bool is_fresh(const RunFolder& run) {
  std::error_code absent;
  return fs::last_write_time(run.status_file(), absent) > fs::file_time_type::clock::now() - status_lifetime;
}

/// Whether a process of this host has the run's lock file open, if its files may be seen.
std::optional<bool> has_lock_file_open(const RunFolder& run, int64_t process) {
  const std::string lock_file = fs::weakly_canonical(run.lock_file());
  std::error_code error;
  fs::directory_iterator file(fmt::format("/proc/{}/fd", process), error);
  if (error == std::errc::permission_denied) return std::nullopt;
  for (std::error_code closed; file != fs::directory_iterator(); file.increment(error)) {
    if (fs::read_symlink(*file, closed).string().starts_with(lock_file)) return true;
  }
  return false;
}

}  // namespace

std::string name_of(Status::State state) { return Json(state); }

Status own_status(Status::State state, const std::string& cause) {
  const char* job = std::getenv("SLURM_JOB_ID");
  return {state, cause, job == nullptr ? "" : job, host_name(), getpid()};
}

void write_status(const RunFolder& run, const Status& status) {
  try {
    // A cause may name a path, which need not be UTF-8.
    write_atomically(run.status_file(),
                     Json(status).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  } catch (const std::exception& error) {
    warn("{}", error.what());
  }
}

std::optional<Status> read_status(const RunFolder& run) {
  if (!fs::is_regular_file(run.status_file())) return std::nullopt;
  try {
    return Json::parse(std::ifstream(run.status_file())).get<Status>();
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

bool is_alive(const RunFolder& run, const Status& status) {
  if (status.state != running) return false;
  if (status.host != host_name()) return is_fresh(run);
  return has_lock_file_open(run, status.process).value_or(is_fresh(run));
}

std::jthread keep_status_fresh(const RunFolder& run, std::chrono::milliseconds period) {
  return std::jthread([period, file = run.status_file()](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    while (!timer.wait_for(lock, stop, period, [&] { return stop.stop_requested(); }))
      utimensat(AT_FDCWD, file.c_str(), nullptr, 0);
  });
}

std::optional<Status> current_status(const RunFolder& run) {
  // In this order, a job that ends in between is not taken for dead.
  const File::Lock lock = RunLock::probe(run);
  std::optional<Status> status = read_status(run);
  const bool said_running = status && status->state == running;
  if (lock == File::Lock::held_by_another) return said_running ? status : Status{running};
  if (!said_running || is_alive(run, *status)) return status;
  status->state = failed;
  status->cause = "the job ended without a word: it was killed, or its node failed";
  return status;
}

}  // namespace heddle
