/// What a command means by MODEL.
#pragma once

#include "io/models/stored_model.hpp"

namespace heddle {

/// Opens and verifies a model.h5, a checkpoint or a run. A run stands for its model.h5 unless a whole
/// checkpoint is newer, and else for its newest whole checkpoint; a note says which.
StoredModel open_model(const fs::path& path);

}  // namespace heddle
