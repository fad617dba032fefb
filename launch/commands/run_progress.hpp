/// A run's progress, for `heddle inspect`: its state, its step and the time left.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "io/runs/status.hpp"

namespace heddle {

/// A job that is cancelled while it waits, or requeued once its node has died, cannot say so itself.
Status with_slurm_state(Status status, const RunFolder& run);

/// `saved_step` is the latest that a whole checkpoint or model.h5 stands for.
nlohmann::ordered_json progress_of(const RunFolder& run, int64_t saved_step, bool model_is_up_to_date);

}  // namespace heddle
