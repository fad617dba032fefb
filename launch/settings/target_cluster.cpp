#include "launch/settings/target_cluster.hpp"

#include <boost/algorithm/string.hpp>

#include "launch/settings/machine.hpp"
#include "model/backend/gpus.hpp"
#include "parallel/core/threads.hpp"
#include "trainer/planning/probe.hpp"

namespace heddle {

namespace {

constexpr int usual_gpus_on_a_node = 8;
constexpr int usual_cores_for_a_gpu = 8;

GpuPreset gpu_of(const TargetClusterOptions& options) { return gpu_presets().parse(options.gpu); }

Link network_of(const TargetClusterOptions& options, int ranks_per_host) {
  const std::string usual = usual_network(options.gpu.empty() ? DeviceKind::cpu : DeviceKind::cuda);
  return link_of(network_presets().parse(options.network.empty() ? usual : options.network), ranks_per_host);
}

}  // namespace

void TargetClusterOptions::add_to(CommandLine& line) {
  const OneOf<GpuPreset> gpus = gpu_presets();
  const OneOf<NetworkPreset> networks = network_presets();
  line.option("ranks", "N", "ranks of the job to forecast (as many as in this one)",
              into(ranks, Between{1, 1 << 16}));
  line.option("ranks-per-node", "N",
              "ranks on each node (8 with --gpu; as under mpirun; else one for each GPU or core)",
              into(ranks_per_node, Between{1, 1 << 16}));
  line.option("gpu", "NAME", gpus.placeholder(),
              [this, gpus](const std::string& text) { gpu = gpus.find(text).first; });
  line.option("network", "NAME",
              networks.placeholder() +
                  ", in Gbit/s (as measured; else infiniband-200 with --gpu, and ethernet-10 without)",
              [this, networks](const std::string& text) { network = networks.find(text).first; });
  for (const char* name : {"nodes", "gpus-per-node", "cpus-per-rank"})
    add_slurm_option(line, find_slurm_setting(name), slurm);
}

void TargetClusterOptions::read_slurm(const SlurmOverrides& files) {
  if (!ranks) slurm.insert(slurm.begin(), files.begin(), files.end());
  const auto has = [&](const char* name) {
    return std::ranges::count(slurm, name, &SlurmOverrides::value_type::first) > 0;
  };
  if (ranks && has("nodes")) throw InputError("give either --ranks or --nodes");
  SlurmSettings job = slurm_settings_of(slurm);
  if (ranks_per_node) job.given_ranks_per_node = ranks_per_node;
  cpus_per_rank = job.cpus_per_rank;
  gpu_is_from_slurm = gpu.empty() && job.has_gpus();
  if (gpu_is_from_slurm) gpu = gpu_preset_for(job.gpu_type);
  if (!has("nodes") && !has("ranks-per-node") && job.gpus_per_node == 0) return;
  ranks_per_node = job.ranks_per_node();
  ranks = ranks.value_or(job.ranks());
}

std::string gpu_preset_for(const std::string& type) {
  const auto bare = [](std::string name) {
    std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return boost::to_lower_copy(name);
  };
  const OneOf<GpuPreset> presets = gpu_presets();
  for (const auto& [name, preset] : presets.choices) {
    if (bare(type).find(bare(name)) != std::string::npos) return name;
  }
  note("the forecast takes the GPUs for H100s; --gpus-per-node TYPE:N names one of {}",
       presets.placeholder());
  return "h100";
}

Environment TargetCluster::environment(const Overrides& overrides) {
  const std::optional<DeviceKind> wanted =
      world_.together([&] { return wanted_device(overrides, !options_.gpu.empty()); });
  const auto on_a_node = [&](int usual) {
    return std::min(ranks(), options_.ranks_per_node.value_or(usual));
  };
  if (wanted == DeviceKind::cpu && options_.gpu_is_from_slurm) options_.gpu.clear();
  if (!options_.gpu.empty()) {
    if (wanted == DeviceKind::cpu) throw SharedError("give either --gpu or --device cpu", true);
    return {.ranks = ranks(),
            .threads = options_.cpus_per_rank.value_or(usual_cores_for_a_gpu),
            .hardware = hardware_of(options_.gpu, gpu_of(options_), on_a_node(usual_gpus_on_a_node))};
  }
  if (!backend_ || wanted != wanted_) backend_.emplace(open_backend(wanted, world_));
  wanted_ = wanted;

  // The nodes may hold another number of ranks than this job's.
  const bool cpu = backend_->kind == DeviceKind::cpu;
  Hardware hardware = survey_hardware(world_, *backend_);
  const int now = ranks_here_ = hardware.ranks_per_host;
  cores_ = survey_cores(world_.host()).threads * now;
  const int per_node = hardware.ranks_per_host =
      on_a_node(world_.size() > 1 ? now
                : cpu             ? cores_
                                  : static_cast<int>(find_gpus().usable.size()));
  if (cpu) {
    hardware.bytes_per_rank = hardware.bytes_per_rank * now / per_node;
    hardware.ranks_per_memory = per_node;
  }
  return {.ranks = ranks(),
          .threads = options_.cpus_per_rank.value_or(std::max(1, cores_ / per_node)),
          .hardware = hardware};
}

Cluster TargetCluster::cluster(const RunSettings& settings, const Environment& environment) const {
  const Hardware& hardware = environment.hardware;
  const Link network = network_of(options_, hardware.ranks_per_host);
  if (!options_.gpu.empty()) {
    return {hardware, throughput_of(gpu_of(options_), settings.train.precision), link_of(gpu_of(options_)),
            network};
  }
  // Nodes whose cores are given may have more than this one, and are taken to gain in proportion.
  const int threads =
      std::min(settings.machine.threads,
               options_.cpus_per_rank ? std::max(1, cores_ / ranks_here_) : settings.machine.threads);
  start_threads(threads);
  Cluster cluster =
      measure_cluster(world_, backend_.value(), hardware, settings, environment.workload, network);
  const auto crowding = [&](int on_node) {
    return std::max(1.0, 1.0 * on_node * settings.machine.threads / cores_);
  };
  if (hardware.device == DeviceKind::cpu) {
    cluster.throughput = cluster.throughput.slower(
        options_.cpus_per_rank ? 1.0 * threads / std::min(settings.machine.threads, *options_.cpus_per_rank)
                               : crowding(hardware.ranks_per_host) / crowding(ranks_here_));
  }
  if (!options_.network.empty()) cluster.between_hosts = network;
  return cluster;
}

std::string TargetCluster::basis(const Hardware& hardware) const {
  if (!options_.gpu.empty()) return "data sheets; nothing is measured";
  std::string basis = "the throughput is measured";
  if (hardware.ranks_per_host > 1) {
    basis += ranks_here_ > 1 ? "; so is the link within a node" : "; the link within a node is a guess";
  }
  if (ranks() > hardware.ranks_per_host) {
    basis += world_.size() > ranks_here_ && options_.network.empty() ? "; the network is measured"
                                                                     : "; the network is as --network says";
  }
  return basis;
}

}  // namespace heddle
