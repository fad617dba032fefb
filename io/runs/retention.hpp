/// Which checkpoints a run needs. `steps` is always the existing ones, ascending.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/range.hpp"

namespace heddle {

struct Retention {
  int64_t every = 0;    ///< steps between regular checkpoints; 0 for none
  int64_t keep = 1;     ///< the newest so many stay
  int64_t average = 1;  ///< model.h5 is the mean of so many
};

/// What model.h5 averages, ascending: the last step, and the `average - 1` latest multiples of `every` below
/// it.
std::vector<int64_t> averaged_steps(std::span<const int64_t> steps, const Retention& retention);

/// What may be deleted, ascending: never the newest `keep`, nor what averaging needs if training ends at the
/// last step or at any later one.
std::vector<int64_t> prunable_steps(std::span<const int64_t> steps, const Retention& retention);

}  // namespace heddle
