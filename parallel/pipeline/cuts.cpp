#include "parallel/pipeline/cuts.hpp"

#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

namespace heddle {

std::vector<Range> cut_by_cost(std::span<const double> costs, int stages) {
  struct Plan {
    double dearest = std::numeric_limits<double>::infinity();
    double squares = 0;  ///< breaks ties toward even stages
    int64_t last_begins = 0;
  };
  const int64_t blocks = std::ssize(costs);

  // best[s][n] cuts the first n blocks into s stages.
  std::vector best(stages + 1, std::vector<Plan>(blocks + 1));
  best[0][0].dearest = 0;
  for (int stage = 1; stage <= stages; ++stage) {
    for (int64_t end = stage; end <= blocks; ++end) {
      double cost = 0;
      for (int64_t begin = end - 1; begin >= stage - 1; --begin) {
        cost += costs[begin];
        Plan& known = best[stage][end];
        if (cost > known.dearest) break;
        const Plan& before = best[stage - 1][begin];
        const Plan plan{std::max(before.dearest, cost), before.squares + cost * cost, begin};
        if (std::tie(plan.dearest, plan.squares) < std::tie(known.dearest, known.squares)) known = plan;
      }
    }
  }

  std::vector<Range> runs(stages);
  for (int64_t stage = stages, end = blocks; stage > 0; --stage) {
    runs[stage - 1] = {best[stage][end].last_begins, end};
    end = runs[stage - 1].begin;
  }
  return runs;
}

std::vector<Range> cut_by_cost(std::span<const double> costs, int stages, int chunks) {
  std::vector<Range> runs = cut_by_cost(costs, stages * chunks);
  const auto dearest_stage = [&](const std::vector<Range>& tried) {
    std::vector<double> sums(stages);
    for (size_t i = 0; i < tried.size(); ++i) {
      sums[i % stages] += std::reduce(costs.begin() + tried[i].begin, costs.begin() + tried[i].end);
    }
    return std::ranges::max(sums);
  };
  for (bool moved = chunks > 1; std::exchange(moved, false);) {
    for (size_t cut = 1; cut < runs.size(); ++cut) {
      for (const int by : {-1, 1}) {
        std::vector<Range> tried = runs;
        tried[cut - 1].end = tried[cut].begin += by;
        if (tried[cut - 1].empty() || tried[cut].empty() || dearest_stage(tried) >= dearest_stage(runs))
          continue;
        runs = tried;
        moved = true;
      }
    }
  }
  return runs;
}

}  // namespace heddle
