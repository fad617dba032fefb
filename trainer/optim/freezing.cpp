#include "trainer/optim/freezing.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace heddle {

bool matches_tensor(const std::string& pattern, const std::string& name) {
  const std::string all_under_it = pattern + (pattern.ends_with('/') ? "*" : "/*");
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch(all_under_it.c_str(), name.c_str(), 0) == 0;
}

Parameters::Frozen frozen_by(std::vector<std::string> patterns) {
  return [all = std::move(patterns)](const std::string& name) {
    return std::ranges::any_of(all,
                               [&](const std::string& pattern) { return matches_tensor(pattern, name); });
  };
}

}  // namespace heddle
