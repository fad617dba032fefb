/// What a request to train begins from, and what that means for its settings. It changes no file.
#pragma once

#include "launch/commands/train_origin.hpp"

namespace heddle {

/// Refuses an --out or a --trace where training would replace what it has not written.
void check_outputs(const World& world, const TrainRequest& request);

/// The run's newest checkpoint, or else what --from or --init names. Refuses one that does not suit the data.
/// All ranks call it together, for a job of `ranks`.
Beginning find_beginning(const World& world, const TrainRequest& request, const Mixture& data, int ranks);

/// Refuses settings that cannot go on from there, and logs the changes that can. Moves the place in the data
/// as they and the request ask.
void settle_beginning(Beginning& beginning, const Record& now, const TrainRequest& request,
                      const Mixture& data, bool logs);

}  // namespace heddle
