/// Checks train.freeze against the model's tensors.
#pragma once

#include <string>
#include <vector>

#include "trainer/step/settings.hpp"

namespace heddle {

/// Refuses a pattern that matches no tensor, and patterns that leave none to train.
void check_frozen(const RunSettings& settings);

/// Refuses to go on from the checkpoint at `path` with other frozen tensors than its `earlier` patterns give.
void check_same_frozen(const std::vector<std::string>& earlier, const RunSettings& now,
                       const std::string& path);

}  // namespace heddle
