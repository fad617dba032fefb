/// How a job's settings stand to those of the run that it resumes, and to the other ranks'.
#pragma once

#include "launch/settings/choices.hpp"

namespace heddle {

/// Fills in what `given` leaves out from the run's config.ini, or else from its checkpoint's record.
Choices inherit(Choices given, Choices from_run, const Record& earlier, int ranks);

/// Describes the changes that alter a resumed run's result. Refuses those to the model's shape, and the rest
/// unless they are `allowed`.
std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed);

/// Refuses ranks whose settings differ in more than their threads. `records` has each rank's, as INI text.
void check_agreement(std::span<const std::string> records);

}  // namespace heddle
