/// From what the user said to settings with nothing left open.
#pragma once

#include "io/data/mixture.hpp"
#include "launch/settings/overrides.hpp"
#include "trainer/planning/parallel_plan.hpp"

namespace heddle {

/// What the automatic choices depend on, but for a layout that parallel.auto measures. They are pure
/// functions of it, so that the same ranks on the same hardware choose the same again.
struct Environment {
  int64_t vocabulary = ModelConfig().vocabulary;
  int ranks;
  int threads;  ///< this rank's share of the cores
  Hardware hardware;
  Workload workload;
  std::vector<DataSource> supplies;  ///< of the data, if there is a budget to count it for
  bool has_pairs = true;             ///< to translate in validation
};

/// Tells the mixture how it is drawn from, and puts what the choices depend on in it into the situation.
Environment environment_of(const Overrides& overrides, Mixture& mixture, Environment environment);

/// The settings, as far as they do not depend on the layout.
struct Sketch {
  /// Refuses a model that cannot be built.
  Sketch(const Overrides& overrides, Environment its_environment);

  /// Refuses axes that suit neither the model nor the ranks. Those that are open are 1, and `data` the rest.
  ParallelPlan as_given() const;

  /// Every layout that the given axes allow. Refuses if there is none.
  std::vector<ParallelPlan> all_layouts() const;

  /// The layout that follows without any measuring: as given, or the one that parallel.fit takes.
  ParallelPlan unmeasured() const;

  Environment environment;
  Settings settings;
  Open open;
  std::set<std::string> chosen;
};

struct Resolved {
  Settings settings;
  Record record;
  MemoryForecast memory;
};

/// Refuses an arrangement that does not fit into the memory, naming one that would.
Resolved resolve(const Sketch& sketch, const ParallelPlan& arrangement);

/// The flags that ask for an arrangement.
std::string flags_for(const RunSettings& run);

}  // namespace heddle
