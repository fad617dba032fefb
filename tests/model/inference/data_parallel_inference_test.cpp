#include "model/inference/data_parallel_inference.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/property.hpp"

namespace heddle {
namespace {

RC_GTEST_PROP(AssignToReplicas, GivesEachItemOnceWithLoadsThatDifferByAtMostOneItem, ()) {
  const auto costs = *rc::gen::container<std::vector<int64_t>>(rc::gen::inRange<int64_t>(1, 300));
  const int replicas = *rc::gen::inRange(1, 20);
  const auto cost = [&](int64_t item) { return costs[item]; };
  std::vector<int> times_assigned(costs.size());
  std::vector<int64_t> loads;
  for (const Assignment& assignment : assign_to_replicas(costs, replicas)) {
    RC_ASSERT(std::ranges::is_sorted(assignment, std::greater(), cost));
    for (const int64_t item : assignment) ++times_assigned[item];
    loads.push_back(
        std::transform_reduce(assignment.begin(), assignment.end(), int64_t{0}, std::plus(), cost));
  }
  RC_ASSERT(std::ssize(loads) == replicas);
  RC_ASSERT(times_assigned == std::vector(costs.size(), 1));
  RC_ASSERT(std::ranges::max(loads) - std::ranges::min(loads) <=
            (costs.empty() ? 0 : std::ranges::max(costs)));
}

TEST(AssignToReplicas, LeavesALongSentenceAlone) {
  EXPECT_THAT(assign_to_replicas(std::array<int64_t, 4>{2, 9, 3, 4}, 2),
              testing::ElementsAre(Assignment{1}, Assignment{3, 2, 0}));
}

}  // namespace
}  // namespace heddle
