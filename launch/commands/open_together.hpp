/// Opens a MODEL on all ranks, which share the checking and either all throw or none.
#pragma once

#include "io/models/stored_model.hpp"
#include "parallel/mesh/world.hpp"

namespace heddle {

StoredModel open_together(const fs::path& path, const World& world);

}  // namespace heddle
