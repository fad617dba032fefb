#include "tests/emulator/gpu/machine.hpp"

#include <unistd.h>

#include <fstream>
#include <map>
#include <numeric>
#include <sstream>

namespace heddle::emulator {

namespace {

std::string setting(const std::string& name, const char* otherwise) {
  const char* value = std::getenv(("HEDDLE_EMULATED_" + name).c_str());
  return value != nullptr ? value : otherwise;
}

/// The list ends at the first entry that names no GPU.
std::vector<int> visible_gpus(int present) {
  std::vector<int> gpus;
  if (const char* listed = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream list(listed);
    for (int gpu = 0; list >> gpu && gpu >= 0 && gpu < present; list.ignore()) gpus.push_back(gpu);
  } else {
    gpus.resize(present);
    std::iota(gpus.begin(), gpus.end(), 0);
  }
  return gpus;
}

struct Counts : std::map<std::string, int64_t> {
  ~Counts() {
    const std::string folder = setting("COUNTS", "");
    if (folder.empty()) return;
    std::ofstream file(fmt::format("{}/{}", folder, getpid()));
    for (const auto& [what, times] : *this) file << times << ' ' << what << '\n';
  }
};

// Made before main, so that it outlives whatever holds a device.
Counts counts;

}  // namespace

int64_t Machine::most_shared_bytes() const {
  const int64_t kilobytes = capability >= 90 ? 227 : capability == 80 ? 163 : capability > 80 ? 99 : 64;
  return kilobytes * 1024;
}

const Machine& machine() {
  static const Machine& only = *new Machine{.driver = setting("DRIVER", "1") == "1",
                                            .gpus = visible_gpus(std::stoi(setting("GPUS", "1"))),
                                            .capability = std::stoi(setting("CAPABILITY", "89")),
                                            .memory = std::stoll(setting("MEMORY", "8000000000")),
                                            .epilogues = setting("EPILOGUES", "1") == "1",
                                            .gemm_factor = std::stof(setting("GEMM_FACTOR", "1")),
                                            .nccl_fault = setting("NCCL_FAULT", ""),
                                            .faulty_gpu = std::stoi(setting("FAULTY_GPU", "0")),
                                            .nccl_sound_calls = std::stoll(setting("NCCL_SOUND_CALLS", "0"))};
  return only;
}

int& current_device() {
  static int device = 0;
  return device;
}

std::unique_lock<std::mutex> enter() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

int64_t& count(const std::string& what) { return counts[what]; }

}  // namespace heddle::emulator
