/// Settings as text, as flags and config files give them, and which of two sources wins.
#pragma once

#include <map>

#include "launch/settings/table.hpp"

namespace heddle {

/// From keys to values that are known to be valid. A value may be "auto".
using Overrides = std::map<std::string, std::string>;

/// Refuses a value that the setting cannot have, and else spells it as config.ini does.
std::string checked(const Setting& setting, const std::string& value);

/// The value that has the same effect as leaving the setting out.
std::string default_of(const Setting& setting);

/// Whether the key is missing or "auto".
bool is_unset(const Overrides& overrides, const std::string& key);

/// Which of train.steps, train.epochs, train.tokens and train.flops say how long the run is.
std::vector<std::string> budgets_in(const Overrides& overrides);

/// Both, of which the upper win. A budget of any kind there replaces a lower one, and so does a warm-up.
Overrides over(Overrides upper, Overrides lower);

/// What is unset keeps the struct's default: `resolve` makes the automatic choices.
RunSettings settings_of(const Overrides& overrides);
Overrides values_of(const RunSettings& settings);

/// A model that has no kernels for GPUs wants the CPU, and is refused if it is set to use GPUs, or is
/// `given_gpus`.
std::optional<DeviceKind> wanted_device(const Overrides& overrides, bool given_gpus = false);

}  // namespace heddle
