/// The tensors that train.freeze names.
#pragma once

#include <string>
#include <vector>

#include "parallel/data/parameters.hpp"

namespace heddle {

/// A pattern has the shell's wildcards, whose `*` takes slashes too. It also matches all that lies under what
/// it names, so `encoder/1` matches `encoder/1/feed_forward/up/weight` and nothing in `encoder/10`.
bool matches_tensor(const std::string& pattern, const std::string& name);

Parameters::Frozen frozen_by(std::vector<std::string> patterns);

}  // namespace heddle
