/// Whether a job hangs, and which rank is at fault: a pure function of the heartbeats that one rank has had.
#pragma once

#include <span>
#include <vector>

#include "parallel/core/liveness.hpp"

namespace heddle {

struct PeerStatus {
  std::string host;
  double silence = 0;       ///< seconds
  Liveness::Report report;  ///< the last one
};

struct Timeouts {
  double silence;  ///< seconds for which a rank may not answer
  double stall;    ///< seconds for which all may answer, yet none make progress
};

/// The two ranks that receive all heartbeats: the first, and the first of another host if there is one, so
/// that no single failure loses both. Every other rank hears only from them.
std::vector<int> monitors_of(std::span<const PeerStatus> ranks);

/// The message with which rank `self` should now end the job, or none. Of the ranks that can reach each
/// other, one has it well before the rest.
std::string diagnose_hang(std::span<const PeerStatus> ranks, int self, Timeouts timeouts);

}  // namespace heddle
