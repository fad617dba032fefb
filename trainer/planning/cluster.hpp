/// The hardware, throughput and links that a forecast needs, and presets for common GPUs and networks.
#pragma once

#include "model/backend/backend.hpp"
#include "model/core/dry_run.hpp"
#include "parallel/core/setting_values.hpp"

namespace heddle {

/// What a rank can send, while all the others do.
struct Link {
  double latency;
  double bytes_per_second;

  double seconds(double bytes, double messages = 1) const {
    return messages * latency + bytes / bytes_per_second;
  }
};

/// One rank's throughput in the run's precision.
struct Throughput {
  double flops_per_second;
  double bytes_per_second;  ///< for activations, which a CPU finds in its caches
  double seconds_per_kernel;
  double streamed_bytes_per_second;  ///< for what no cache holds
  double jitter = 0;                 ///< how much the slower of two ranks trails their mean in a sub-layer

  double seconds(const Work& work) const {
    return work.flops / flops_per_second + work.bytes / bytes_per_second + work.kernels * seconds_per_kernel;
  }

  Throughput slower(double times) const {
    return {flops_per_second / times, bytes_per_second / times, seconds_per_kernel * times,
            streamed_bytes_per_second / times, jitter};
  }
};

/// What is known of the hardware without timing it. Whether a run fits, and how, depends on this alone.
struct Hardware {
  std::string name;
  DeviceKind device;
  DeviceTraits traits;
  int ranks_per_host;
  int64_t bytes_per_rank;
  int ranks_per_memory = 1;                      ///< so many neighbouring ranks share one memory
  int64_t host_bytes_per_rank = bytes_per_rank;  ///< beside a GPU
};

struct Cluster {
  Hardware hardware;
  Throughput throughput;
  Link within_host;
  Link between_hosts;
};

/// From a maker's data sheet: dense GEMMs, and one direction of a link.
struct GpuPreset {
  double gigabytes;
  double bf16_teraflops;
  double fp32_teraflops;
  double terabytes_per_second;
  int multiprocessors;
  double link_gigabytes_per_second;  ///< to the other GPUs of its host
};

struct NetworkPreset {
  double gigabits_per_second;
  double microseconds;
  bool adapter_per_rank;  ///< and not one for the host
};

OneOf<GpuPreset> gpu_presets();
OneOf<NetworkPreset> network_presets();

/// The preset that stands in for a network of which nothing is known.
inline std::string usual_network(DeviceKind device) {
  return device == DeviceKind::cpu ? "ethernet-10" : "infiniband-200";
}

Hardware hardware_of(const std::string& name, const GpuPreset& gpu, int ranks_per_host);
Throughput throughput_of(const GpuPreset& gpu, DType precision);
Link link_of(const GpuPreset& gpu);
Link link_of(const NetworkPreset& network, int ranks_per_host);

}  // namespace heddle
