/// Every setting of a training run, once. Flags, INI keys, --help, config.ini and the checks on resuming all
/// come from this table.
#pragma once

#include "trainer/step/settings.hpp"

namespace heddle {

using Setting = Field<RunSettings>;

/// The model's rows, from model/core/config.cpp, and then the others.
const std::vector<Setting>& setting_table();

/// Refuses an unknown key, naming the nearest.
const Setting& find_setting(const std::string& key);

}  // namespace heddle
