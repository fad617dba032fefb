#include "trainer/planning/cluster.hpp"

namespace heddle {

namespace {

// The shares of a data sheet's peaks that are taken to be within reach. None has been measured with heddle.
constexpr double share_of_flops = 0.7;
constexpr double share_of_bandwidth = 0.8;
constexpr double seconds_per_gpu_kernel = 5e-6;
constexpr double seconds_per_gpu_message = 10e-6;

}  // namespace

OneOf<GpuPreset> gpu_presets() {
  return {{
      {"a100-40", {40, 312, 19.5, 1.555, 108, 300}},
      {"a100", {80, 312, 19.5, 2.039, 108, 300}},
      {"h100", {80, 989, 67, 3.35, 132, 450}},
      {"h200", {141, 989, 67, 4.8, 132, 450}},
      {"l40s", {48, 362, 91.6, 0.864, 142, 32}},
      {"rtx4090", {24, 165, 82.6, 1.008, 128, 32}},
  }};
}

OneOf<NetworkPreset> network_presets() {
  return {{
      {"ethernet-1", {1, 200, false}},
      {"ethernet-10", {10, 100, false}},
      {"ethernet-25", {25, 60, false}},
      {"ethernet-100", {100, 40, false}},
      {"infiniband-100", {100, 20, false}},
      {"infiniband-200", {200, 20, true}},
      {"infiniband-400", {400, 20, true}},
  }};
}

Hardware hardware_of(const std::string& name, const GpuPreset& gpu, int ranks_per_host) {
  const auto bytes = static_cast<int64_t>(gpu.gigabytes * 1e9);
  return {name, DeviceKind::cuda, gpu_traits(bytes, gpu.multiprocessors), ranks_per_host, bytes};
}

Throughput throughput_of(const GpuPreset& gpu, DType precision) {
  const double teraflops = precision == DType::bf16 ? gpu.bf16_teraflops : gpu.fp32_teraflops;
  const double bandwidth = share_of_bandwidth * gpu.terabytes_per_second * 1e12;
  return {share_of_flops * teraflops * 1e12, bandwidth, seconds_per_gpu_kernel, bandwidth};
}

Link link_of(const GpuPreset& gpu) {
  return {seconds_per_gpu_message, share_of_bandwidth * gpu.link_gigabytes_per_second * 1e9};
}

Link link_of(const NetworkPreset& network, int ranks_per_host) {
  const double bytes = share_of_bandwidth * network.gigabits_per_second * 1e9 / 8;
  return {network.microseconds * 1e-6, network.adapter_per_rank ? bytes : bytes / ranks_per_host};
}

}  // namespace heddle
