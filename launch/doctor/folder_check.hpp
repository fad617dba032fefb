/// Whether a folder could hold a run of this job.
#pragma once

#include "io/storage/files.hpp"
#include "launch/doctor/cluster_check.hpp"

namespace heddle {

/// All ranks call it together. It leaves nothing behind, and gives the leader a line on what works, or none.
std::string check_folder(const World& world, const fs::path& folder, Diagnosis& diagnosis);

}  // namespace heddle
