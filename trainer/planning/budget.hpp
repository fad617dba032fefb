/// A budget of tokens or FLOPs as a number of steps, which schedules, validation and saving all count in.
#pragma once

#include "io/data/epoch_shuffle.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// The steps after which the run has come nearest to its budget, and at least one. Up to a million tokens the
/// run's own batches are counted, and the later ones are taken to be like those. Without data, each batch is
/// taken to be full of the workload's mean sentence.
double steps_within(Budget budget, const RunSettings& settings, const Workload& workload,
                    const std::vector<DataSource>& sources);

}  // namespace heddle
