/// How a job's settings stand to those of the run that it resumes, and to the other ranks'.
#pragma once

#include "launch/settings/overrides.hpp"

namespace heddle {

/// Fills in what `given` leaves out from the run's config.ini, or else from its checkpoint's record.
Overrides inherit(Overrides given, Overrides from_run, const Record& earlier, int ranks);

/// Fills in the model's settings that `given` leaves out.
Overrides inherit_model(Overrides given, const ModelConfig& model);

/// Refuses settings that give another shape than the model's at `path`.
void check_shape(const ModelConfig& model, const Record& now, const std::string& path,
                 const std::string& remedy);

/// Describes the changes that alter a resumed run's result, and refuses them unless they are `allowed`.
std::vector<std::string> check_changes(const Record& earlier, const Record& now, bool allowed);

/// Refuses ranks whose settings differ in more than their threads. `records` has each rank's, as INI text.
void check_agreement(std::span<const std::string> records);

}  // namespace heddle
