/// The part of a report that plots loss against model size.
#pragma once

#include "launch/reports/legend.hpp"

namespace heddle {

/// Empty if all have one size.
std::string loss_against_size(std::span<const RunSummary> runs, const Legend& legend);

}  // namespace heddle
