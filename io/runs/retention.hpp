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

/// The checkpoints that stay whatever their age.
struct PinnedCheckpoints {
  int64_t best = 0;
  bool may_end_at_best = false;
  std::vector<int64_t> milestones;
};

/// What model.h5 averages, ascending: the last step, and those that exist of the `average - 1` latest
/// multiples of `every` below it.
std::vector<int64_t> averaged_steps(std::span<const int64_t> steps, const Retention& retention);

/// Those of the steps that are not after `last`.
std::span<const int64_t> steps_up_to(std::span<const int64_t> steps, int64_t last);

/// What may be deleted, ascending: never the newest `keep`, a pinned one, or what averaging needs wherever
/// training may end.
std::vector<int64_t> prunable_steps(std::span<const int64_t> steps, const Retention& retention,
                                    const PinnedCheckpoints& pinned = {});

}  // namespace heddle
