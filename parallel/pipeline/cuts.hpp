/// Where to cut a chain of blocks into stages.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

/// `stages` runs of blocks, none empty, such that the dearest is as cheap as it can be.
std::vector<Range> cut_by_cost(std::span<const double> costs, int stages);

/// `chunks` runs for each stage, which are dealt to the stages in turn. No cut can move by a block and leave
/// the dearest stage cheaper.
std::vector<Range> cut_by_cost(std::span<const double> costs, int stages, int chunks);

}  // namespace heddle
