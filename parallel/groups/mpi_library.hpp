/// The MPI library that this program is built for: which it is, and its start and end.
#pragma once

#include <string>

namespace heddle {

struct MpiLibrary {
  /// Intel's MPI and MVAPICH count as MPICH, from which they derive.
  enum class Family { open_mpi, mpich, cray_mpich };

  std::string name;  ///< with its version
  Family family;
  int open_mpi_release = 0;  ///< its major version, in that family

  /// Slurm's plugin through which its ranks find each other, for srun --mpi.
  std::string usual_pmi() const {
    return family == Family::open_mpi ? "pmix" : family == Family::mpich ? "pmi2" : "cray_shasta";
  }
};

/// MPI need not have started.
MpiLibrary mpi_library();

void start_mpi();
void end_mpi();

}  // namespace heddle
