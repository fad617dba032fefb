#include "trainer/planning/advice.hpp"

#include "model/blocks/model_chunk.hpp"

namespace heddle {

namespace {

constexpr int most_ranks = 1024;

}  // namespace

std::optional<ParallelPlan> nearest_that_fits(const RunSettings& settings, const Workload& workload,
                                              const Hardware& hardware) {
  // The gradients and the optimizer's state, if nothing at all were held twice.
  const auto least = static_cast<double>(parameter_count(settings.model) * size_of(DType::fp32) +
                                         checkpoint_bytes(settings.model, settings.train.optimizer));
  const auto split = [&](const ParallelPlan& one) {
    const Layout& layout = one.settings.layout;
    return std::tuple(layout.tensor > hardware.ranks_per_host, layout.tensor * layout.pipeline,
                      layout.pipeline);
  };
  for (int ranks = settings.layout.ranks(); ranks <= std::max(most_ranks, settings.layout.ranks());
       ranks *= 2) {
    if (least > ranks * static_cast<double>(hardware.bytes_per_rank)) continue;
    std::vector<ParallelPlan> all = plan_all_layouts(settings, {}, ranks, workload, hardware);
    std::erase_if(all, [](const ParallelPlan& one) { return !one.memory.fits; });
    if (!all.empty()) return std::ranges::min(all, {}, split);
  }
  return std::nullopt;
}

}  // namespace heddle
