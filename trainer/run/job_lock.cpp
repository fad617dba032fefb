#include "trainer/run/job_lock.hpp"

#include "io/runs/status.hpp"
#include "parallel/core/host.hpp"

namespace heddle {

namespace {

/// A file server frees the locks of a node that has failed only after a while: NFS 4 after 90 seconds.
constexpr std::chrono::minutes timeout_after_a_requeue{5};
/// For a process that is ending.
constexpr std::chrono::milliseconds usual_timeout{250};

void await_last_job(const RunFolder& folder, std::chrono::milliseconds timeout, bool requeued) {
  for (;; timeout -= usual_timeout) {
    const Status last = read_status(folder).value_or(Status());
    // Slurm starts a job again only once its earlier attempt has ended.
    const bool was_this_job = requeued && !last.job.empty() && last.job == own_status(last.state).job;
    if (was_this_job || !is_alive(folder, last)) return;
    if (timeout.count() <= 0) {
      throw in_use(folder.path(),
                   fmt::format("process {} on {}{}", last.process, last.host,
                               last.host == host_name()
                                   ? ""
                                   : fmt::format(", alive within the last {} s", status_lifetime.count())));
    }
    std::this_thread::sleep_for(usual_timeout);
  }
}

}  // namespace

JobLock::JobLock(const World& world, RunFolder folder) : folder_(std::move(folder)) {
  world.on_leader([&] {
    const bool existed = fs::exists(folder_.path());
    const char* restarts = std::getenv("SLURM_RESTART_COUNT");
    const std::chrono::milliseconds timeout = restarts != nullptr ? timeout_after_a_requeue : usual_timeout;
    await_last_job(folder_, timeout, restarts != nullptr && std::string_view(restarts) != "0");
    lock_.emplace(folder_.path(), timeout);
    status_refresher_ = keep_status_fresh(folder_);
    make_writable_folder(folder_.checkpoints());
    made_folder_ = !existed;
    folder_.remove_leftovers();
  });
  world.together([&] {
    if (sees_new_folder(folder_.checkpoints())) return;
    throw InputError("{} is not to be seen from here; --out must be on a file system that all ranks share",
                     folder_.path().string());
  });
}

JobLock::~JobLock() {
  if (made_folder_) folder_.remove_if_unused();
}

}  // namespace heddle
