#include <unistd.h>

#include "launch/doctor/cluster_check.hpp"
#include "parallel/core/host.hpp"

namespace heddle {

namespace {

/// In bytes a second, to the disk.
double write_throughput(const fs::path& file) {
  const std::string bytes(1 << 24, 'x');
  const double began = host_seconds();
  write_atomically(file, bytes);
  return static_cast<double>(bytes.size()) / (host_seconds() - began);
}

}  // namespace

std::string check_folder(const World& world, const fs::path& folder, Diagnosis& diagnosis) {
  // A hidden folder in `folder` or, if that is yet to be made, in the one that would hold it.
  const std::string name =
      world.from_leader([] { return fmt::format(".heddle-doctor-{}-{}", host_name(), getpid()); });
  const fs::path probes = nearest_existing(full_path(folder)) / name;
  std::string summary;
  try {
    world.on_leader([&] {
      if (std::error_code error; !fs::create_directory(probes, error)) {
        throw Error("cannot write to {}: {}", probes.parent_path().string(), error.message());
      }
      const double throughput = write_throughput(probes / "large");
      const double free = gigabytes(fs::space(probes).available);
      summary = fmt::format("all ranks can write there, rank 0 at {:.0f} MB/s; {:.1f} GB are free",
                            throughput * 1e-6, free);
      if (free < 1)
        diagnosis.warnings.push_back(
            fmt::format("{} has only {:.2f} GB free, and a checkpoint takes 12 bytes a parameter",
                        folder.string(), free));
    });
    world.together([&] {
      const int rank = world.everyone().rank();
      if (!sees_new_folder(probes)) {
        throw Error(
            "rank {} on {} does not see what rank 0 writes there; choose a file system that all hosts share",
            rank, host_name());
      }
      write_atomically(probes / std::to_string(rank), host_name());
    });
  } catch (const SharedError& error) {
    diagnosis.problems.push_back(fmt::format("--out {}: {}", folder.string(), error.what()));
    summary.clear();
  }
  std::error_code ignored;
  if (world.leads()) fs::remove_all(probes, ignored);
  return summary;
}

}  // namespace heddle
