/// Whether a job hangs, and which rank is at fault: a pure function of what one rank has heard.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/liveness.hpp"

namespace heddle {

struct PeerStatus {
  std::string host;
  double silence = 0;   ///< seconds
  Liveness::Sign sign;  ///< the last one
};

struct Timeouts {
  double silence;    ///< seconds for which a rank may not answer
  double stillness;  ///< seconds for which all may answer, yet none get anywhere
};

/// The two ranks that hear from all: the first, and the first of another host if there is one. So no one rank
/// or host takes both with it. Every other rank hears only from them.
std::vector<int> monitors_of(std::span<const PeerStatus> ranks);

/// The message with which rank `self` should now end the job, or none. Of the ranks that can reach each
/// other, one has it well before the rest.
std::string verdict(std::span<const PeerStatus> ranks, int self, Timeouts limits);

}  // namespace heddle
