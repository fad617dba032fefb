/// Every setting of a training run, once. Flags, INI keys, --help, config.ini and the checks on resuming all
/// come from this table.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/backend/backend.hpp"
#include "parallel/mesh/world.hpp"
#include "trainer/planning/budget.hpp"

namespace heddle {

struct Settings {
  static constexpr int64_t most_steps = 1'000'000'000;

  RunSettings run;
  int64_t layers = 6;  ///< of each stack whose own depth is not set
  DeviceKind device = DeviceKind::cpu;
  int threads = 1;
  double memory = 1;                        ///< in gigabytes
  double timeout = World::default_timeout;  ///< seconds
  bool automatic_layout = false;
  bool fitted_layout = false;
  Budget budget;
  std::vector<std::string> cuts;     ///< by the names of their blocks
  std::vector<double> data_weights;  ///< none: by size
  double data_fraction = 1;
  double split_pieces = 0;
};

using Setting = Field<Settings>;

const std::vector<Setting>& setting_table();

/// Refuses an unknown key, naming the nearest.
const Setting& find_setting(const std::string& key);

}  // namespace heddle
