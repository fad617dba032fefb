/// How many threads a rank can keep busy, given where the launcher has bound it and its neighbours.
#pragma once

#include "parallel/groups/communicator.hpp"

namespace heddle {

struct Cores {
  int threads;           ///< this rank's fair share of the cores that it may run on, and at least one
  int idle;              ///< cores that the launcher could use and no rank of this host may
  std::string allowed;   ///< such as 0-3,8
  bool crowded = false;  ///< whether its share is less than one core
};

/// Collective over the ranks of one host.
Cores survey_cores(const Communicator& host);

}  // namespace heddle
