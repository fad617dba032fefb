/// What a request to train starts from, and what that means for its settings. It changes no file.
/// All ranks call together each function that takes the `world`.
#pragma once

#include "launch/settings/config_file.hpp"
#include "launch/train/request.hpp"
#include "trainer/run/run.hpp"

namespace heddle {

/// Refuses an --out or a --trace where training would replace what it has not written.
void check_outputs(const World& world, const TrainRequest& request);

/// Refuses ranks that differ in --from or --init, and flags that are not those that the run began with. They
/// may be left out once it has a checkpoint.
void check_origin(const World& world, const TrainRequest& request, bool has_checkpoint);

/// What --from or --init names, or else random weights.
Start start_at_origin(const World& world, const TrainRequest& request);

/// The run's newest checkpoint, or else what --from or --init names. Refuses one that does not suit the data.
Start find_start(const World& world, const TrainRequest& request, const Mixture& data);

/// The settings that the start's checkpoint was trained with. None if it is no checkpoint.
ConfigFile earlier_config(const Start& start);

/// The request's, and what they leave to the run or the model, for a job of `ranks`.
Overrides inherited_overrides(const World& world, const TrainRequest& request, const Start& start, int ranks);

/// Refuses settings that cannot go on from there, and logs the changes that can. Moves the data cursor as
/// they and the request ask.
void adapt_start(Start& start, const RunSettings& settings, const TrainRequest& request, const Mixture& data,
                 bool logs);

}  // namespace heddle
