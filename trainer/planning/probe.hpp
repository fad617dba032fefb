/// Measures the cluster that this job runs on. All ranks make each call together, and all get the same
/// answer.
#pragma once

#include "parallel/mesh/world.hpp"
#include "trainer/planning/cluster.hpp"
#include "trainer/step/settings.hpp"

namespace heddle {

/// Of the rank with the least memory.
Hardware survey_hardware(const World& world, const Backend& backend);

/// With the throughput and links that are usual for the kind of device. It involves no other rank.
Cluster typical_cluster(const Hardware& hardware, const RunSettings& settings);

/// Trains a scaled-down model for half a second, and all-reduces over each kind of link that the job has. The
/// throughput is the slowest rank's. A kind of link that it lacks is guessed: a host's from its memory, and
/// the network as `network` says.
Cluster measure_cluster(const World& world, const Backend& backend, const Hardware& hardware,
                        const RunSettings& settings, const Workload& workload, Link network = {});

}  // namespace heddle
