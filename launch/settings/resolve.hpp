/// From what the user said, and what the run said before, to settings with nothing left open.
#pragma once

#include "launch/settings/choices.hpp"

namespace heddle {

/// What the automatic choices depend on. They are pure functions of it, so that the same ranks on the same
/// hardware choose the same again.
struct Situation {
  int64_t vocabulary;
  int ranks;
  int threads;  ///< this rank's share of the cores
  DeviceKind device;
  Preferences preferences;
};

struct Resolved {
  Settings settings;
  Record record;
};

/// Fills in what `given` leaves out from the run's config.ini, or else from its checkpoint's record.
Choices inherit(Choices given, Choices from_run, const Record& earlier, int ranks);

std::optional<DeviceKind> wanted_device(const Choices& choices);

/// Refuses a model that cannot be built, and a layout that does not fit it or the ranks.
Resolved resolve(const Choices& choices, const Situation& situation);

/// Describes the changes that alter a resumed run's result. Refuses those to the model's shape, and the rest
/// unless they are `allowed`.
std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed);

/// Refuses ranks whose settings differ in more than their threads. `records` has each rank's, as INI text.
void check_agreement(std::span<const std::string> records);

}  // namespace heddle
