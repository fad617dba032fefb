#include "io/runs/data_paths.hpp"

#include <iomanip>
#include <sstream>

#include "parallel/core/messages.hpp"

namespace heddle {

void write_data_paths(const RunFolder& run, std::span<const fs::path> datasets) {
  std::ostringstream lines;
  for (const fs::path& dataset : datasets)
    lines << "--data " << fs::absolute(dataset) << ' ' << fs::relative(dataset, run.path()) << '\n';
  write_atomically(run.data_paths_file(), lines.str());
}

std::vector<fs::path> read_data_paths(const RunFolder& run) {
  std::vector<fs::path> datasets;
  if (!fs::is_regular_file(run.data_paths_file())) return datasets;
  std::istringstream lines(read_file(run.data_paths_file(), 1 << 24));
  for (fs::path flag, full, near; lines >> flag >> full >> near && flag == "--data";) {
    if (fs::exists(datasets.emplace_back(fs::exists(full) ? full : run.path() / near))) continue;
    throw InputError("the dataset of {} is no longer at {}; give its new place as --data",
                     run.path().string(), full.string());
  }
  return datasets;
}

}  // namespace heddle
