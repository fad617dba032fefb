/// Writes a dataset into a hidden staging folder and then moves it into place. That folder is inside the
/// destination, which may be a mount point.
#pragma once

#include <optional>

#include "io/data/dataset_files.hpp"

namespace heddle {

class StagedDataset {
 public:
  /// Refuses a destination that holds anything but a dataset, or that another process is preparing.
  explicit StagedDataset(const fs::path& out);
  /// Removes the staging folder, and also the destination if that is new and nothing was published.
  ~StagedDataset();
  StagedDataset(const StagedDataset&) = delete;
  StagedDataset& operator=(const StagedDataset&) = delete;

  const fs::path& folder() const { return folder_; }

  /// Writes the index and moves the dataset into place. A different dataset there is refused unless
  /// `replace`; files that are no part of it always stay.
  void publish(const DatasetIndex& index, bool replace) const;

 private:
  fs::path out_;
  fs::path folder_;
  bool out_is_new_;
  std::optional<File> lock_;
};

}  // namespace heddle
