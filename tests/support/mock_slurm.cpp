#include "tests/support/mock_slurm.hpp"

namespace heddle {

WithMockSlurm::WithMockSlurm() {
  for (const char* command : {"sbatch", "squeue", "scontrol", "scancel", "srun", "mpirun"}) {
    std::filesystem::create_symlink(HEDDLE_SOURCE "/tests/support/mock_slurm", mock / command);
  }
  mock.write("calls", "");
}

}  // namespace heddle
