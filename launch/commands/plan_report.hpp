/// What `heddle plan` prints.
#pragma once

#include "trainer/planning/parallel_plan.hpp"

namespace heddle {

struct PlanReport {
  Cluster cluster;
  std::string basis;  ///< where the cluster's throughput comes from
  Workload workload;
  std::vector<TimedPlan> plans;  ///< at least one, the best first

  std::string json() const;
  std::string table() const;
};

}  // namespace heddle
