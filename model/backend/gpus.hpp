/// Finds and opens GPUs. A program links one definition of this: that in cuda/, or that in no_cuda/.
#pragma once

#include "model/backend/backend.hpp"

namespace heddle {

struct Gpu {
  int ordinal;        ///< among those that this process sees
  std::string id;     ///< the same for every process that has this GPU, and unlike any other's
  bool near = false;  ///< whether it is on a NUMA node that this process may run on
};

/// The GPUs that this process can use or, if there are none, the reason.
struct Gpus {
  std::vector<Gpu> usable;
  std::string why_unusable;
  int shown = 0;  ///< GPUs that the driver reports, usable or not
};

Gpus find_gpus();

/// `ranks_per_gpu` is the most in the whole job.
Backend open_gpu(int ordinal, int ranks_per_gpu, const World& world);

}  // namespace heddle
