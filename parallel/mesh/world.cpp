#include "parallel/mesh/world.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <limits>

#include "parallel/core/host.hpp"
#include "parallel/fault/peer_monitor.hpp"
#include "parallel/fault/timeout_guard.hpp"
#include "parallel/fault/watchdog.hpp"
#include "parallel/groups/mpi_library.hpp"
#include "parallel/groups/progress_thread.hpp"

namespace heddle {

namespace {

/// A rank's report starts with one of these letters, or is empty if all went well.
constexpr char bad_input_mark = 'i';
constexpr char failure_mark = 'f';

constexpr double never = std::numeric_limits<double>::infinity();

/// A call that blocks may only be slow, as a sync of a large checkpoint is.
constexpr double timeouts_per_stall = 10;

/// For calls during which the ranks cannot communicate. The first two time out earlier, so that one reports
/// and the launcher ends the rest.
TimeoutGuard deadline(JobAbort& job_abort, int rank, double seconds, std::string_view act) {
  return {job_abort, TimeoutGuard::Seconds(seconds + std::min(rank, 2) * JobAbort::seconds_to_defer),
          fmt::format(
              "MPI did not {} within {:g} s, so some rank is frozen or cut off; rank {} on {} waits for it",
              act, seconds, rank, host_name())};
}

bool belongs_to_another_mpi(Launch::By launcher) {
  const bool is_open_mpi = mpi_library().family == MpiLibrary::Family::open_mpi;
  return launcher == (is_open_mpi ? Launch::By::hydra : Launch::By::open_mpi);
}

/// Each rank would otherwise work alone, and fight the others for the output.
[[noreturn]] void refuse_lone_ranks(const Launch& launch) {
  // The launcher ends all ranks once one has failed, so the first must have time to say why.
  if (launch.rank > 0) {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    std::_Exit(2);
  }
  const MpiLibrary library = mpi_library();
  if (launch.by == Launch::By::srun) {
    throw InputError("srun started {} tasks that cannot find each other; with {}, use srun --mpi={}",
                     launch.ranks, library.name, library.usual_pmi());
  }
  throw InputError(
      "the launcher belongs to another MPI than {0}, which heddle is built for, so its {1} ranks cannot find "
      "each other; use the mpirun of {0}, or srun --mpi={2}",
      library.name, launch.ranks, library.usual_pmi());
}

}  // namespace

std::string cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

World::World(double seconds_to_start, std::optional<Launch> launch)
    : progress_(std::make_shared<ProgressThread>()), job_abort_(std::make_unique<JobAbort>()) {
  if (!launch) return;
  if (!launch->has_pmi || belongs_to_another_mpi(launch->by)) {
    if (launch->ranks > 1) refuse_lone_ranks(*launch);
    return;
  }
  launched_rank_ = launch->rank;
  const TimeoutGuard starting = deadline(*job_abort_, launch->rank, seconds_to_start, "start");
  start_mpi();
  everyone_ = Communicator::everyone(progress_);
  // With a PMI that this MPI does not speak, each rank becomes a world of its own.
  if (size() == 1 && launch->ranks > 1) refuse_lone_ranks(*launch);
  host_ = everyone_.same_host();
  everyone_ = everyone_.on_host(host_.broadcast(std::vector{everyone_.rank()}).front());
  if (size() == 1) return;
  std::vector<PeerStatus> ranks;
  const std::vector<std::string> hosts = everyone_.all_gather(host_name());
  for (const std::string& host : hosts) ranks.push_back({host});
  heartbeat_ = std::make_unique<Heartbeat>(*progress_, monitors_of(ranks));
  job_abort_->connect(heartbeat_.get());
  watchdog_ = std::make_unique<Watchdog>(liveness(), *heartbeat_, *job_abort_, std::move(ranks),
                                         everyone_.rank(), Timeouts{default_timeout, never});
  if (launch->by == Launch::By::srun || launch->by == Launch::By::another) start_peer_monitor(hosts);
}

void World::start_peer_monitor(std::span<const std::string> hosts) {
  // The launcher has this long to end the job by itself.
  constexpr TimeoutGuard::Seconds grace_period{2};
  const auto monitor = std::make_shared<PeerMonitor>();
  const int next = (everyone_.rank() + 1) % size();
  const std::string& host = hosts[next];
  const int port = std::stoi(everyone_.all_gather(std::to_string(monitor->port()))[next]);
  JobAbort& job_abort = *job_abort_;
  job_abort.set_peer_monitor(monitor);
  peer_monitor_ = std::make_unique<TimeoutGuard>(job_abort, grace_period, [=, &job_abort](double) {
    const PeerMonitor::PeerState state = monitor->check(host, port);
    if (state == PeerMonitor::PeerState::exited) job_abort.exit_silently();
    if (state == PeerMonitor::PeerState::unknown) return std::string();
    return fmt::format("rank {} on {}: its process was killed or has crashed", next, host);
  });
}

/// The barrier comes while the watchdog can still tell who is missing.
World::~World() {
  if (!launched_rank_) return;
  set_task("shut-down");
  if (heartbeat_) {
    const Liveness::Wait waiting(&liveness(), WaitKind::ranks, "all ranks to end");
    heartbeat_->barrier();
  }
  const double timeout = watchdog_ ? watchdog_->timeouts().silence : default_timeout;
  watchdog_.reset();
  peer_monitor_.reset();
  job_abort_->connect(nullptr);
  const TimeoutGuard ending = deadline(*job_abort_, *launched_rank_, timeout, "end");
  if (heartbeat_) heartbeat_->close();
  heartbeat_.reset();
  host_ = {};
  everyone_ = {};
  end_mpi();
}

bool World::on_terminal() const {
  if (!launched_rank_) return isatty(STDERR_FILENO) == 1;
  // A rank's standard error is a pipe to its launcher.
  std::error_code unknown;
  const std::string file = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), unknown);
  return file.starts_with("/dev/pts/") || file.starts_with("/dev/tty");
}

void World::together(const std::function<void()>& work) const {
  std::string report;
  try {
    work();
  } catch (const InputError& error) {
    report = bad_input_mark + std::string(error.what());
  } catch (const std::exception& error) {
    report = failure_mark + cause_of(error);
  }
  const std::optional<int> first = first_rank_where(everyone_, !report.empty());
  if (!first) return;
  const std::string reported = everyone_.broadcast(report, *first);
  const bool alike = !first_rank_where(everyone_, report != reported);
  const std::string where = alike ? "" : fmt::format("rank {}: ", *first);
  throw SharedError(where + reported.substr(1), reported.front() == bad_input_mark);
}

void World::on_leader(const std::function<void()>& work) const {
  together([&] {
    if (leads()) work();
  });
}

std::string World::from_leader(const std::function<std::string()>& work) const {
  std::string result;
  on_leader([&] { result = work(); });
  return everyone_.broadcast(std::move(result));
}

void World::with_user(const std::function<void()>& work) const {
  on_leader([&] {
    const Liveness::Wait waiting(&liveness(), WaitKind::user, "the user");
    work();
  });
}

void World::set_timeout(double seconds) const {
  if (!watchdog_) return;
  const double agreed = everyone_.broadcast(std::vector{seconds > 0 ? seconds : never}).front();
  watchdog_->set_timeouts({agreed, timeouts_per_stall * agreed});
}

Liveness& World::liveness() const { return progress_->liveness(); }

void World::set_task(std::string task) const { liveness().set_task(std::move(task)); }

void World::on_fatal_end(JobAbort::Listener listener) const { job_abort_->set_listener(std::move(listener)); }

void World::fail(const std::string& cause, int status) const noexcept {
  if (size() == 1) return job_abort_->announce(cause);
  job_abort_->raise(fmt::format("rank {}: {}", everyone_.rank(), cause), status);
}

}  // namespace heddle
