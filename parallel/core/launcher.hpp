/// Finds, and if need be ends, the launcher that started this rank: mpirun or srun.
#pragma once

#include <optional>

namespace heddle {

/// As the launcher says before MPI starts; nothing if there is no launcher.
std::optional<int> launched_rank();

/// After a link is cut, mpirun and its daemon on the far side wait a quarter of an hour for each other. This
/// leaves a small process behind, which kills the one above this rank if it is still there in a few seconds.
void end_launcher_if_it_lingers();

}  // namespace heddle
