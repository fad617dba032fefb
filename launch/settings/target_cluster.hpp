/// The cluster that a forecast is for: one of preset GPUs, or one of nodes like this job's.
#pragma once

#include "launch/options/command_line.hpp"
#include "launch/settings/resolve.hpp"
#include "launch/slurm/slurm_settings.hpp"

namespace heddle {

/// What is left out is as in this job.
struct TargetClusterOptions {
  std::optional<int> ranks;
  std::optional<int> ranks_per_node;
  std::string gpu;
  std::string network;
  std::optional<int> cpus_per_rank = {};
  SlurmOverrides slurm = {};       ///< the same in submit's words
  bool gpu_is_from_slurm = false;  ///< and so gives way to --device cpu

  void add_to(CommandLine& line);
  /// Once the flags are parsed: fills in what submit's words say. Those of `files` count unless --ranks is
  /// given.
  void read_slurm(const SlurmOverrides& files = {});
  bool any() const { return ranks || ranks_per_node || !gpu.empty() || !network.empty() || !slurm.empty(); }
};

/// The preset whose name is part of Slurm's name for a type of GPU. Without one, it says that it takes an
/// H100.
std::string gpu_preset_for(const std::string& type);

/// All ranks make each call together.
class TargetCluster {
 public:
  TargetCluster(TargetClusterOptions options, const World& world)
      : options_(std::move(options)), world_(world) {}

  int ranks() const { return options_.ranks.value_or(world_.size()); }

  /// All but what depends on the data.
  Environment environment(const Overrides& overrides);

  /// For the latest `environment`, once `resolve` has completed it. Without a preset GPU it measures, for
  /// about a second.
  Cluster cluster(const RunSettings& settings, const Environment& environment) const;

  /// Where that cluster's throughputs come from.
  std::string basis(const Hardware& hardware) const;

 private:
  TargetClusterOptions options_;
  const World& world_;
  std::optional<DeviceKind> wanted_;
  std::optional<Backend> backend_;  ///< for what is wanted
  int ranks_here_ = 1;              ///< on a node of this job
  int cores_ = 1;                   ///< that they share
};

}  // namespace heddle
