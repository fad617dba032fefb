/// What a job inherits from the run or model that it starts from, and which changes are refused.
#pragma once

#include "launch/settings/config_file.hpp"

namespace heddle {

/// Fills in what `given` leaves out from the run's config.ini, or else from its checkpoint's settings.
/// `step` is the checkpoint's.
Overrides inherit(Overrides given, Overrides from_run, const ConfigFile& earlier, int64_t step, int ranks);

/// Fills in the model's settings that `given` leaves out.
Overrides inherit_model(Overrides given, const ModelConfig& model);

/// Refuses a shape that is not that of the model `stored` at `path`.
void check_shape(const ModelConfig& stored, const ModelConfig& now, const std::string& path,
                 const std::string& remedy);

/// Describes the changes that alter a resumed run's result, and refuses them unless they are `allowed`.
std::vector<std::string> check_changes(const ConfigFile& earlier, const RunSettings& now, int64_t step,
                                       bool allowed);

}  // namespace heddle
