#include "io/data/dataset.hpp"
#include "launch/commands/commands.hpp"
#include "launch/doctor/cluster_check.hpp"
#include "launch/outputs/text_table.hpp"
#include "launch/settings/machine.hpp"
#include "launch/version/version.hpp"
#include "parallel/core/threads.hpp"
#include "parallel/groups/mpi_library.hpp"

namespace heddle {

namespace {

struct DoctorOptions {
  fs::path out = ".";
  std::vector<fs::path> data;
  std::optional<DeviceKind> device;
  double timeout = 60;
};

DoctorOptions read_doctor_options(Arguments arguments) {
  DoctorOptions options;
  CommandLine line(
      "heddle doctor [--out RUN] [--data DATA]",
      "Start it as you would start train. It prints each rank's host, cores, GPU and transport, compares\n"
      "each GPU's kernels with the CPU's, times the collectives, tries the output folder, and names what is\n"
      "wrong. The status is 1 if a run would fail.",
      "srun --mpi=pmix --nodes 2 heddle doctor --out run --data data");
  line.option("out", "RUN", "the folder to try; it need not exist yet (.)", into(options.out));
  line.option("data", "DATA", "a dataset that every rank must be able to open", into(options.data),
              CommandLine::Times::any);
  line.option("device", "cpu|cuda|auto", "auto: a GPU if there is one (auto)",
              into(options.device, OrAuto{device_kinds()}));
  line.option(
      "parallel.timeout", "SECONDS",
      fmt::format("end the job if a rank does not answer for so long; 0: never ({:g})", options.timeout),
      into(options.timeout, timeouts));
  line.parse(arguments);
  return options;
}

/// If the GPUs cannot be used, the rest is checked on the CPUs.
Backend usable_backend(const DoctorOptions& options, const World& world, Diagnosis& diagnosis) {
  try {
    Backend backend = open_backend(options.device, world);
    if (backend.ranks_per_gpu > 1)
      diagnosis.warnings.push_back(
          fmt::format("{} ranks share a GPU; start one rank for each", backend.ranks_per_gpu));
    return backend;
  } catch (const SharedError& error) {
    diagnosis.problems.emplace_back(error.what());
    return open_backend(DeviceKind::cpu, world);
  }
}

std::string launch_advice() {
  const MpiLibrary library = mpi_library();
  return fmt::format("heddle is built for {}; start it with that MPI's mpirun, or with srun --mpi={}.",
                     library.name, library.usual_pmi());
}

void print_report(const ClusterReport& report) {
  std::vector<Cells> rows{{"rank", "host", "cores", "threads", "device", "GFLOP/s", "to the next rank"}};
  for (const RankFacts& rank : report.ranks) {
    rows.push_back({std::to_string(rows.size() - 1), rank.host, rank.cores.allowed,
                    std::to_string(rank.cores.threads), rank.device,
                    fmt::format("{:.0f}", rank.flops_per_second * 1e-9), rank.transport});
  }
  fmt::print("{}", aligned(rows));
  if (std::ranges::all_of(report.ranks,
                          [](const RankFacts& rank) { return rank.gpus_seen > 0 && rank.fault.empty(); }))
    fmt::print("\nself-test: every GPU's kernels and losses agree with the CPU's, in fp32 and bf16\n");
  if (report.collectives.empty()) return;
  rows = {
      {"collective", "a few bytes", fmt::format("{} MiB", report.collectives.front().bytes >> 20), "GB/s"}};
  for (const CollectiveTime& time : report.collectives) {
    rows.push_back({time.name, fmt::format("{:.3f} ms", time.latency * 1e3),
                    fmt::format("{:.1f} ms", time.seconds * 1e3),
                    fmt::format("{:.2f}", gigabytes(time.bytes) / time.seconds)});
  }
  fmt::print("\n{}", aligned(rows));
}

}  // namespace

int doctor_command(Arguments arguments, const World& world) {
  const DoctorOptions options = world.together([&] { return read_doctor_options(arguments); });
  world.set_timeout(options.timeout);
  if (world.leads()) fmt::print("{}\n{}\n\n", version_text(), launch_advice());

  Diagnosis diagnosis;
  const Cores cores = survey_cores(world.host());
  start_threads(cores.threads);
  world.set_task("the check of the devices and links");
  const ClusterReport report =
      check_ranks(world, usable_backend(options, world, diagnosis), cores, version_text());
  diagnose(report, diagnosis);
  if (world.leads()) print_report(report);

  world.set_task("the check of the folders");
  const std::string folder = check_folder(world, options.out, diagnosis);
  for (const fs::path& path : options.data) {
    try {
      world.together([&] { Dataset{path}; });
    } catch (const SharedError& error) {
      diagnosis.problems.push_back(fmt::format("--data: {}", error.what()));
    }
  }
  if (world.leads()) {
    if (!folder.empty()) fmt::print("\n{}: {}\n", full_path(options.out).string(), folder);
    fmt::print("\n");
    for (const std::string& text : diagnosis.warnings) fmt::print("warning: {}\n", text);
    for (const std::string& text : diagnosis.problems) fmt::print("problem: {}\n", text);
    if (diagnosis.problems.empty())
      fmt::print("nothing {}is wrong\n", diagnosis.warnings.empty() ? "" : "else ");
    (void)std::fflush(stdout);
  }
  // A launcher ends the job at the first rank that fails.
  world.everyone().barrier();
  return diagnosis.problems.empty() ? exit_status::done : exit_status::failed;
}

}  // namespace heddle
