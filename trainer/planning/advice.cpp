#include "trainer/planning/advice.hpp"

#include "model/blocks/model_chunk.hpp"

namespace heddle {

namespace {

constexpr int most_ranks = 1024;

/// A weight, its gradient and its two moments, if nothing at all were held twice.
constexpr double least_bytes_per_parameter = 16;

}  // namespace

std::optional<ParallelPlan> nearest_that_fits(const RunSettings& settings, const Workload& workload,
                                              const Hardware& hardware) {
  const double least = least_bytes_per_parameter * static_cast<double>(parameter_count(settings.model));
  const auto split = [&](const ParallelPlan& one) {
    const Layout& layout = one.settings.layout;
    return std::tuple(layout.tensor > hardware.ranks_per_host, layout.tensor * layout.pipeline,
                      layout.pipeline);
  };
  for (int ranks = settings.layout.ranks(); ranks <= std::max(most_ranks, settings.layout.ranks());
       ranks *= 2) {
    if (least > ranks * static_cast<double>(hardware.bytes_per_rank)) continue;
    std::vector<ParallelPlan> all = arrange_all(settings, {}, ranks, workload, hardware);
    std::erase_if(all, [](const ParallelPlan& one) { return !one.memory.fits; });
    if (!all.empty()) return std::ranges::min(all, {}, split);
  }
  return std::nullopt;
}

}  // namespace heddle
