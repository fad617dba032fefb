/// Top-k on the host.
#pragma once

#include <algorithm>
#include <functional>

#include "model/kernels/kernels.hpp"

namespace heddle {

/// Inserts it into the sorted `best`, if it beats their last. Of equal ones the earlier stays first.
inline void insert_candidate(Candidate candidate, std::span<Candidate> best) {
  if (!(candidate.logit > best.back().logit)) return;
  const auto place = std::ranges::upper_bound(best, candidate.logit, std::greater(), &Candidate::logit);
  std::shift_right(place, best.end(), 1);
  *place = candidate;
}

}  // namespace heddle
