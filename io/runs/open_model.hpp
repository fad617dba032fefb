/// Opens a command's MODEL argument, which may be a model.h5, a checkpoint or a run.
#pragma once

#include "io/models/stored_model.hpp"

namespace heddle {

/// The ranks that open a model together. By default they are one process.
struct Readers {
  using Work = std::function<std::string()>;

  bool leads = true;
  /// Gives all of them what the work returns on the leader.
  std::function<std::string(const Work&)> from_leader = [](const Work& work) { return work(); };
  /// Opens and verifies a model.h5 or a checkpoint. Either all of them throw, or none.
  std::function<StoredModel(const fs::path&)> open = StoredModel::verified;
};

/// Opens and verifies a model.h5, a checkpoint or a run. A run stands for its model.h5 unless training
/// has gone on since, and else for its newest whole checkpoint; a note says which.
StoredModel open_model(const fs::path& given, const Readers& readers = {});

}  // namespace heddle
