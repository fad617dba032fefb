/// Plays all stages' schedules against each other, with blocking and untagged messages, as NCCL has them.
#pragma once

#include <functional>

#include "parallel/pipeline/schedule.hpp"

namespace heddle {

/// The time at which the last stage ends, if computations take `duration(stage, action)` and transfers none.
/// Throws if the schedules deadlock, or if a message would be taken for another.
double simulate(std::span<const Schedule> schedules, const std::function<double(int, Action)>& duration);

}  // namespace heddle
