#include "model/backend/gpus.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

Gpus find_gpus() { return {.why_unusable = "this build of heddle has no CUDA back end"}; }

Backend open_gpu(int /*ordinal*/, int /*ranks_per_gpu*/, const World& /*world*/) {
  throw Error("internal error: {}", find_gpus().why_unusable);
}

}  // namespace heddle
