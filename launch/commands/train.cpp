#include "launch/commands/commands.hpp"
#include "launch/experiments/sweep_results.hpp"
#include "launch/train/job.hpp"
#include "trainer/run/stop_signal.hpp"

namespace heddle {

namespace {

/// A variant may be trained by a job of its own, as each task of a job array does.
void update_sweep_results(const fs::path& run) {
  const SweepFolder sweep(full_path(run).parent_path());
  try {
    if (sweep.exists()) SweepResults(sweep).update();
  } catch (const Error& error) {
    warn("{} is not up to date: {}", sweep.results_file().string(), error.what());
  }
}

}  // namespace

int train_command(Arguments arguments, const World& world) {
  catch_stop_signals();
  const double started = host_seconds();
  const TrainRequest request = world.together([&] { return read_train_request(arguments); });
  try {
    const Ending ending =
        train_as_requested(request, world, started, [&] { update_sweep_results(request.out); });
    world.on_leader([&] { update_sweep_results(request.out); });
    return ending == Ending::done ? exit_status::done : exit_status::stopped_and_saved;
  } catch (const SharedError&) {
    world.on_leader([&] { update_sweep_results(request.out); });
    throw;
  }
}

}  // namespace heddle
