/// How a run stands, for `heddle inspect`: its state, its step and the time left.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "io/runs/run_folder.hpp"

namespace heddle {

/// `saved_step` is the latest that a whole checkpoint or model.h5 stands for.
nlohmann::ordered_json standing_of(const RunFolder& run, int64_t saved_step, bool model_is_up_to_date);

}  // namespace heddle
