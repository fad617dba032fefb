/// The values and checks of the machine and layout options, which training and inference share.
#pragma once

#include "model/backend/backend.hpp"
#include "parallel/core/setting_values.hpp"
#include "parallel/mesh/cpu_affinity.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

inline OneOf<DeviceKind> device_kinds() { return {{{"cpu", DeviceKind::cpu}, {"cuda", DeviceKind::cuda}}}; }
inline OneOf<DType> precisions() { return {{{"fp32", DType::fp32}, {"bf16", DType::bf16}}}; }
inline constexpr Between<int> thread_counts{1, 1024};
inline constexpr Between<double> timeouts{0, 1e9};

/// The layout, in which data parallelism takes the remaining ranks if `data_is_auto`. Refuses a layout that
/// needs more or fewer ranks.
inline Layout layout_for_ranks(int ranks, Layout layout, bool data_is_auto) {
  auto& [data, pipeline, tensor] = layout;
  if (data_is_auto) data = std::max(1, ranks / pipeline / tensor);
  if (const int64_t needed = int64_t{data} * pipeline * tensor; needed != ranks) {
    throw InputError(
        "parallel.data {} x {}parallel.tensor {} is {} ranks, but the job has {}; "
        "change the layout, or start as many, as with mpirun -np {}",
        data, pipeline > 1 ? fmt::format("parallel.pipeline {} x ", pipeline) : "", tensor, needed, ranks,
        needed);
  }
  return layout;
}

inline void warn_of_idle_cores(const World& world, const Cores& cores, const Backend& backend) {
  if (!world.leads() || cores.idle == 0 || backend.kind != DeviceKind::cpu) return;
  warn(
      "the launcher has bound the ranks so that {} of this host's cores stay idle; mpirun --bind-to none "
      "frees them",
      cores.idle);
}

/// The word that leaves a setting to heddle.
constexpr std::string_view automatic = "auto";

/// `values`, or nothing for "auto".
template <class Values>
struct OrAuto {
  Values values;

  auto parse(const std::string& text) const {
    return text == automatic ? std::nullopt : std::optional(values.parse(text));
  }
};

template <class Values>
OrAuto(Values) -> OrAuto<Values>;

}  // namespace heddle
