/// Settings as text: what flags and INI files say, and what config.ini records.
#pragma once

#include <map>
#include <set>

#include "launch/options/command_line.hpp"
#include "launch/settings/table.hpp"
#include "launch/slurm/slurm_settings.hpp"

namespace heddle {

/// From keys to values that are known to be valid. A value may be "auto".
using Overrides = std::map<std::string, std::string>;

/// Every setting as resolved, and which of them heddle chose.
struct Record {
  Overrides values;
  std::set<std::string> chosen;
  SlurmChoices slurm;  ///< a file's [slurm] section, which only submit uses and `to_ini` leaves out

  /// What the user said, with "auto" for the rest.
  Overrides requested() const;
  /// The values, with the default of each setting that was not recorded.
  Overrides completed() const;
};

Record record_of(const Settings& settings, std::set<std::string> chosen = {});

/// What is open keeps its default.
Settings settings_of(const Overrides& overrides);
bool is_open(const Overrides& overrides, const std::string& key);

std::optional<DeviceKind> wanted_device(const Overrides& overrides);

/// Refuses a value that the setting cannot have, and else spells it as config.ini does.
std::string checked(const Setting& setting, const std::string& value);

/// Whether it is train.steps, train.tokens or train.flops.
bool is_budget(const std::string& key);
/// Those of them that say how long the run is.
std::vector<std::string> budgets_in(const Overrides& overrides);

/// Both, of which the upper win. A budget of any kind there replaces a lower one.
Overrides over(Overrides upper, Overrides lower);

struct Given {
  Overrides files;
  Overrides flags;

  Overrides all() const { return over(flags, files); }
};

/// Adds --config and a flag for every setting, and parses.
Given parse_with_settings(CommandLine& line, Arguments arguments);

/// Reads the file at this path or, if there is none, the shipped configuration of this name.
Record read_record(const std::string& name);
/// What that configuration requests.
Overrides read_config(const std::string& name);

std::string to_ini(const Record& record);
/// Whether `to_ini` wrote this, edited since or not.
bool is_record(const std::string& text);
Record from_ini(const std::string& text, const std::string& origin);

}  // namespace heddle
