/// The cluster that this job runs on, as it finds and measures it. All ranks make each call together, and all
/// get the same answer.
#pragma once

#include "parallel/mesh/world.hpp"
#include "trainer/planning/cluster.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// Of the rank with the least memory.
Hardware survey_hardware(const World& world, const Backend& backend);

/// With the rates and links that are usual for the kind of device. It involves no other rank.
Cluster typical_cluster(const Hardware& hardware, const RunSettings& settings);

/// Trains a slice of the model for half a second, and sums tensors over each kind of link that the job has.
/// The rates are the slowest rank's. A kind of link that it lacks is guessed: a host's from its memory, and
/// the network as `network` says.
Cluster measure_cluster(const World& world, const Backend& backend, const Hardware& hardware,
                        const RunSettings& settings, const Workload& workload, Link network = {});

}  // namespace heddle
