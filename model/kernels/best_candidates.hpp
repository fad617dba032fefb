/// The best few of many candidates, on the host.
#pragma once

#include <algorithm>
#include <functional>

#include "model/kernels/kernels.hpp"

namespace heddle {

/// Puts it among the `best`, which are in order, if it beats their last. Of equal ones the earlier stays
/// first.
inline void offer(Candidate candidate, std::span<Candidate> best) {
  if (!(candidate.logit > best.back().logit)) return;
  const auto place = std::ranges::upper_bound(best, candidate.logit, std::greater(), &Candidate::logit);
  std::shift_right(place, best.end(), 1);
  *place = candidate;
}

}  // namespace heddle
