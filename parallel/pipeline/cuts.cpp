#include "parallel/pipeline/cuts.hpp"

#include <limits>
#include <tuple>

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
        const Plan& before = best[stage - 1][begin];
        const Plan plan{std::max(before.dearest, cost), before.squares + cost * cost, begin};
        Plan& known = best[stage][end];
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

}  // namespace heddle
