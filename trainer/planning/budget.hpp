/// A budget of tokens, FLOPs or epochs as a number of steps, which schedules, validation and saving all count
/// in.
#pragma once

#include "io/data/epoch_shuffle.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The steps after which the run has come nearest to its budget, and at least one. Up to a million tokens the
/// run's own batches are counted, and the later ones are taken to be like those. Without data, each batch is
/// taken to be full of the workload's mean sentence. A budget of epochs is counted to its end, and so ends
/// with its epoch, unless it has over 10 million examples or 500 million tokens.
double steps_within(Budget budget, const RunSettings& settings, const Workload& workload,
                    const std::vector<DataSource>& sources);

}  // namespace heddle
