/// How a run stands, for `heddle inspect`: its state, its step and the time left.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "io/runs/run_folder.hpp"

namespace heddle {

/// `saved_step` is that of its newest whole model.
nlohmann::ordered_json standing_of(const RunFolder& run, int64_t saved_step);

}  // namespace heddle
