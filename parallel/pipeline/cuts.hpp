/// Partitions the model's list of blocks into pipeline stages of equal cost.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// `stages` ranges of blocks, none empty, such that the slowest is as fast as it can be.
std::vector<Range> cut_by_cost(std::span<const double> costs, int stages);

/// `chunks` ranges (virtual stages) for each stage, assigned round-robin. Moving any cut by one block would
/// not make the slowest stage faster.
std::vector<Range> cut_by_cost(std::span<const double> costs, int stages, int chunks);

}  // namespace heddle
