/// Finds, and if need be ends, the launcher that started this rank: an mpirun or srun.
#pragma once

#include <optional>

namespace heddle {

/// What a launcher tells a rank before MPI starts.
struct Launch {
  enum class By {
    open_mpi,  ///< its mpirun
    hydra,     ///< the mpirun of MPICH and of what derives from it
    srun,
    another,
  };

  By by;
  int rank;
  int ranks;     ///< 1 if it does not say
  bool has_pmi;  ///< whether the ranks have a way to find each other
};

/// Nothing if there is no launcher.
std::optional<Launch> find_launch();

/// After a link is cut, mpirun and its daemon on the far side wait a quarter of an hour for each other. This
/// leaves a small process behind, which kills the one above this rank if it is still there in a few seconds.
void end_launcher_if_it_lingers();

}  // namespace heddle
