/// A lock on a run's folder, which is released however the job ends.
#pragma once

#include <chrono>

#include "io/runs/run_folder.hpp"
#include "parallel/core/messages.hpp"

namespace heddle {

/// The refusal of a folder that another job has.
InputError in_use(const fs::path& folder, std::string_view holder);

class RunLock {
 public:
  /// Makes the folder. An InputError if it cannot be written to, or if another job holds it for longer than
  /// `timeout`, which by default outlasts only a probe.
  explicit RunLock(const fs::path& folder,
                   std::chrono::milliseconds timeout = std::chrono::milliseconds(250));

  /// What a job would find now.
  static File::Lock probe(const RunFolder& run);

 private:
  File file_;
};

}  // namespace heddle
