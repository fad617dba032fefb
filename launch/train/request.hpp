/// What `heddle train` is asked to do.
#pragma once

#include "io/storage/files.hpp"
#include "launch/settings/flags.hpp"
#include "trainer/run/trace.hpp"

namespace heddle {

struct TrainRequest {
  std::vector<fs::path> data;
  fs::path out;
  fs::path init;                 ///< the model to fine-tune, if any
  fs::path from;                 ///< the checkpoint to branch from, if any
  std::vector<fs::path> trunks;  ///< runs whose steps before their cool-down a new one may take over
  int64_t skip_batches = 0;
  bool allow_changes = false;
  TraceSettings trace;
  GivenSettings settings;

  /// Adds these options and the settings to the command's own, and reads them all. `settings` stays empty.
  FilesAndFlags parse(CommandLine& line, Arguments arguments,
                      CommandLine::Times times_data = CommandLine::Times::at_least_once);
};

TrainRequest read_train_request(Arguments arguments);

}  // namespace heddle
