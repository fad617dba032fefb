/// Config files: the user's, the shipped presets, and the config.ini that records a run.
#pragma once

#include "launch/settings/overrides.hpp"
#include "launch/slurm/slurm_settings.hpp"

namespace heddle {

struct ConfigFile {
  Overrides values;
  std::set<std::string> chosen;  ///< the keys whose values heddle chose, and the user has not edited since
  SlurmOverrides slurm;  ///< the [slurm] section, which only submit and plan use, and `to_ini` leaves out

  /// The values, with "auto" for those that heddle chose.
  Overrides requested() const;
  /// The values, with the default of each setting that the file lacks.
  Overrides completed() const { return over(values, values_of(settings())); }
  RunSettings settings() const { return settings_of(values); }
};

/// The presets, by their names.
const std::map<std::string, std::string>& shipped_configs();

/// Reads the file at this path or, if there is none, the preset of this name.
ConfigFile read_config(const std::string& name);
ConfigFile from_ini(const std::string& text, const std::string& origin);

/// The text of config.ini. The settings in `as_auto` are written as "auto", for its reader to choose.
std::string to_ini(const RunSettings& settings, const std::set<std::string>& as_auto = {});
/// Whether `to_ini` wrote this, edited since or not.
bool is_run_config(const std::string& text);

}  // namespace heddle
