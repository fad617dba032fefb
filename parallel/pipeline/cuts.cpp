#include "parallel/pipeline/cuts.hpp"

#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

namespace heddle {

std::vector<Range> cut_by_cost(std::span<const double> costs, int stages) {
  struct Partition {
    double slowest = std::numeric_limits<double>::infinity();
    double squares = 0;  ///< breaks ties toward even stages
    int64_t last_begins = 0;
  };
  const int64_t blocks = std::ssize(costs);

  // best[s][n] cuts the first n blocks into s stages.
  std::vector best(stages + 1, std::vector<Partition>(blocks + 1));
  best[0][0].slowest = 0;
  for (int stage = 1; stage <= stages; ++stage) {
    for (int64_t end = stage; end <= blocks; ++end) {
      double cost = 0;
      for (int64_t begin = end - 1; begin >= stage - 1; --begin) {
        cost += costs[begin];
        Partition& known = best[stage][end];
        if (cost > known.slowest) break;
        const Partition& before = best[stage - 1][begin];
        const Partition partition{std::max(before.slowest, cost), before.squares + cost * cost, begin};
        if (std::tie(partition.slowest, partition.squares) < std::tie(known.slowest, known.squares))
          known = partition;
      }
    }
  }

  std::vector<Range> ranges(stages);
  for (int64_t stage = stages, end = blocks; stage > 0; --stage) {
    ranges[stage - 1] = {best[stage][end].last_begins, end};
    end = ranges[stage - 1].begin;
  }
  return ranges;
}

std::vector<Range> cut_by_cost(std::span<const double> costs, int stages, int chunks) {
  std::vector<Range> ranges = cut_by_cost(costs, stages * chunks);
  const auto slowest_stage = [&](const std::vector<Range>& moved_cut) {
    std::vector<double> sums(stages);
    for (size_t i = 0; i < moved_cut.size(); ++i) {
      sums[i % stages] += std::reduce(costs.begin() + moved_cut[i].begin, costs.begin() + moved_cut[i].end);
    }
    return std::ranges::max(sums);
  };
  for (bool moved = chunks > 1; std::exchange(moved, false);) {
    for (size_t cut = 1; cut < ranges.size(); ++cut) {
      for (const int by : {-1, 1}) {
        std::vector<Range> moved_cut = ranges;
        moved_cut[cut - 1].end = moved_cut[cut].begin += by;
        if (moved_cut[cut - 1].empty() || moved_cut[cut].empty() ||
            slowest_stage(moved_cut) >= slowest_stage(ranges))
          continue;
        ranges = moved_cut;
        moved = true;
      }
    }
  }
  return ranges;
}

}  // namespace heddle
