/// RapidCheck's properties, with a fixed seed. RC_PARAMS="seed=7 max_success=10000" searches further.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace heddle {

inline const int property_seed_status = setenv("RC_PARAMS", "seed=1", /*overwrite=*/0);

/// Inside a property: some of these fragments, end to end.
inline std::string any_text_of(const std::vector<std::string>& fragments) {
  std::string text;
  for (const std::string& part :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments))) {
    text += part;
  }
  return text;
}

}  // namespace heddle
