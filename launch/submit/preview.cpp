/// What submit --dry-run says of a training job beside its script: the settings, and a forecast.
#include "launch/settings/target_cluster.hpp"
#include "launch/submit/submission.hpp"
#include "trainer/planning/probe.hpp"
#include "trainer/run/progress_line.hpp"

namespace heddle {

void preview_training(const Job& job, const Overrides& overrides, Mixture& data, const World& world) {
  const SlurmSettings& slurm = job.slurm;
  const DeviceKind device = device_for(overrides, slurm);
  const TargetClusterOptions options{.ranks = slurm.ranks(),
                                     .ranks_per_node = slurm.ranks_per_node(),
                                     .gpu = device == DeviceKind::cuda ? gpu_preset_for(slurm.gpu_type) : ""};
  TargetCluster target(options, world);
  Environment environment =
      device == DeviceKind::cuda ? target.environment(overrides) : unseen_nodes(overrides, slurm);
  RunSettings settings = resolve(overrides, &data, environment);
  settings.tensor_across_nodes = slurm.tensor_across_nodes;
  Cluster cluster = typical_cluster(environment.hardware, settings);
  // The typical throughput is that of two cores.
  cluster.throughput = cluster.throughput.slower(2.0 / settings.machine.threads);
  if (device == DeviceKind::cuda) cluster = target.cluster(settings, environment);
  const ParallelPlan plan = settings.measured_layout ? fastest_plan(settings, environment, cluster)
                                                     : unmeasured_plan(settings, environment);
  const double seconds = forecast_time(plan.settings, environment.workload, cluster).seconds();
  note("the job's settings:\n{}", job.config);
  note(
      "a forecast for {} x {}, from {}:\n  {}\n  {:.2f} GB on the largest rank{}; {:.3g} s a step; {} for "
      "all {} steps",
      slurm.ranks(), device == DeviceKind::cuda ? options.gpu : "CPU",
      device == DeviceKind::cuda ? "data sheets" : "typical figures", flags_for(plan.settings),
      gigabytes(plan.memory.peak), plan.memory.fits ? "" : ", which does not fit", seconds,
      duration(seconds * static_cast<double>(settings.train.steps)), settings.train.steps);
}

}  // namespace heddle
