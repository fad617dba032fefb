#include "io/runs/status.hpp"

#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "io/runs/metrics.hpp"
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

/// Within five steps' time and a minute.
bool has_stepped_lately(const RunFolder& run) {
  std::error_code absent;
  const auto written = std::max(fs::last_write_time(run.metrics_file(), absent),
                                fs::last_write_time(run.status_file(), absent));
  const std::chrono::duration<double> allowed(60 + 5 * recent_pace(run.metrics_file()).seconds_per_step);
  return written > fs::file_time_type::clock::now() - allowed;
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
  } catch (const Error& error) {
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

std::optional<Status> present_status(const RunFolder& run) {
  // In this order, a job that ends in between is not taken for dead.
  const File::Lock lock = RunLock::probe(run);
  std::optional<Status> status = read_status(run);
  const bool said_running = status && status->state == running;
  if (lock == File::Lock::held_by_another) return said_running ? status : Status{running};
  if (!said_running) return status;
  // Some file systems keep their locks to one host.
  const bool lock_tells = lock == File::Lock::taken && status->host == host_name();
  if (!lock_tells && has_stepped_lately(run)) return status;
  status->state = failed;
  status->cause = "the job ended without a word: it was killed, or its node failed";
  return status;
}

}  // namespace heddle
