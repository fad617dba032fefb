/// Reads runs from a table with the columns parameters, loss, and tokens or flops.
#pragma once

#include <filesystem>
#include <vector>

#include "launch/scaling/scaling_law.hpp"

namespace heddle {

/// Whichever of the two is missing follows from FLOPs = 6 N D. Other columns are ignored.
std::vector<Observation> read_observations(const std::filesystem::path& path, const std::string& encoding);

}  // namespace heddle
