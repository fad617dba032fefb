/// Simulates all stages' schedules together, with untagged messages that move only once both ends have
/// started them, as NCCL's do.
#pragma once

#include <functional>

#include "parallel/pipeline/schedule.hpp"

namespace heddle {

enum class Transfers {
  blocking,    ///< a stage waits at each: the worst that any transport does
  overlapped,  ///< a stage waits only when it needs what it receives
};

/// The time at which each stage ends, if computations and sends take `duration`. Throws if the schedules
/// deadlock, if a message would be taken for another, or if a computation would lack its input.
std::vector<double> simulate(std::span<const Schedule> schedules, Transfers transfers,
                             const std::function<double(Action)>& duration);

}  // namespace heddle
