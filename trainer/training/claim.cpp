#include "trainer/training/claim.hpp"

namespace heddle {

namespace {

/// A file server frees the locks of a node that has failed only after a while: NFS 4 after 90 seconds.
constexpr std::chrono::minutes patience_after_a_requeue{5};

}  // namespace

Claim::Claim(const World& world, RunFolder folder) : folder_(std::move(folder)) {
  world.on_leader([&] {
    const bool existed = fs::exists(folder_.path());
    if (std::getenv("SLURM_RESTART_COUNT") != nullptr) {
      lock_.emplace(folder_.path(), patience_after_a_requeue);
    } else {
      lock_.emplace(folder_.path());
    }
    make_writable_folder(folder_.checkpoints());
    made_folder_ = !existed;
    folder_.sweep();
  });
  world.together([&] {
    if (fs::is_directory(folder_.checkpoints())) return;
    throw InputError("{} is not to be seen from here; --out must be on a file system that all ranks share",
                     folder_.path().string());
  });
}

Claim::~Claim() {
  if (made_folder_) folder_.remove_if_unused();
}

}  // namespace heddle
