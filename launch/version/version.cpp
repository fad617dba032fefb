#include "launch/version/version.hpp"

namespace heddle {

std::string release() { return "heddle " HEDDLE_VERSION; }

std::string version_text() {
  return "heddle " HEDDLE_VERSION
         "\ncommit  "
#include "commit.inc"
         "\nMPI     " HEDDLE_MPI "\nHDF5    " HEDDLE_HDF5 "\noneDNN  " HEDDLE_ONEDNN "\nCUDA    " HEDDLE_CUDA
         "\nNCCL    " HEDDLE_NCCL "\n";
}

}  // namespace heddle
