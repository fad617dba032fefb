#include "launch/settings/target_cluster.hpp"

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
}

Environment TargetCluster::environment(const Overrides& overrides) {
  const std::optional<DeviceKind> wanted = wanted_device(overrides);
  const auto on_a_node = [&](int usual) {
    return std::min(ranks(), options_.ranks_per_node.value_or(usual));
  };
  if (!options_.gpu.empty()) {
    if (wanted == DeviceKind::cpu) throw SharedError("give either --gpu or --device cpu", true);
    return {.ranks = ranks(),
            .threads = usual_cores_for_a_gpu,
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
  return {.ranks = ranks(), .threads = std::max(1, cores_ / per_node), .hardware = hardware};
}

Cluster TargetCluster::cluster(const RunSettings& settings, const Environment& environment) const {
  const Hardware& hardware = environment.hardware;
  const Link network = network_of(options_, hardware.ranks_per_host);
  if (!options_.gpu.empty()) {
    return {hardware, throughput_of(gpu_of(options_), settings.train.precision), link_of(gpu_of(options_)),
            network};
  }
  start_threads(settings.machine.threads);
  Cluster cluster =
      measure_cluster(world_, backend_.value(), hardware, settings, environment.workload, network);
  const auto crowding = [&](int on_node) {
    return std::max(1.0, 1.0 * on_node * settings.machine.threads / cores_);
  };
  if (hardware.device == DeviceKind::cpu) {
    cluster.throughput = cluster.throughput.slower(crowding(hardware.ranks_per_host) / crowding(ranks_here_));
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
