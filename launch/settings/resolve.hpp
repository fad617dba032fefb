/// From the user's overrides to settings with nothing left on auto: first `resolve`, then a parallel plan.
#pragma once

#include "io/data/mixture.hpp"
#include "launch/settings/overrides.hpp"
#include "trainer/planning/parallel_plan.hpp"

namespace heddle {

/// What the automatic choices depend on. Unless parallel.auto measures, they are pure functions of it, so the
/// same ranks on the same hardware choose the same again.
struct Environment {
  int64_t vocabulary = ModelConfig().vocabulary;
  int64_t eos = 0;
  int ranks;
  int threads;  ///< this rank's share of the cores
  Hardware hardware;
  Workload workload;
  /// What only reading the data tells, if another rank has read it.
  std::vector<Totals> sampled_totals = {};
  int64_t steps_in_budget = 0;
};

/// Chooses all but what the parallel plan decides, and refuses a model that cannot be built. It tells the
/// `data`, if there is any, how it is sampled, and adds to the environment what the data and the settings
/// say.
RunSettings resolve(const Overrides& overrides, Mixture* data, Environment& environment);

/// The same for all ranks together, of which only the leader reads the data.
RunSettings resolve_together(const World& world, const Overrides& overrides, Mixture& data,
                             Environment& environment);

/// With the axes as given. Those on auto are 1, and data parallelism takes the remaining ranks.
ParallelPlan given_plan(const RunSettings& settings, const Environment& environment);

/// One for every layout that the given axes allow. Refuses if there is none.
std::vector<ParallelPlan> possible_plans(const RunSettings& settings, const Environment& environment);

/// Of those, the one with the shortest forecast step on that cluster.
ParallelPlan fastest_plan(const RunSettings& settings, const Environment& environment,
                          const Cluster& cluster);

/// The plan that needs no benchmark: the given one, or the one that parallel.fit takes.
ParallelPlan unmeasured_plan(const RunSettings& settings, const Environment& environment);

/// The plan with its final settings. Refuses one that does not fit into memory, naming one that would.
ParallelPlan accept_plan(ParallelPlan plan, const Environment& environment);

/// The flags that ask for these settings' parallel plan.
std::string flags_for(const RunSettings& settings);

}  // namespace heddle
