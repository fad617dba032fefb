/// The emulated machine as a whole: what it has, what it has been asked to do, and how it reports a fault.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "parallel/core/messages.hpp"

namespace heddle::emulator {

/// Read once, from the environment variables HEDDLE_EMULATED_<the name in capitals>.
struct Machine {
  bool driver;
  std::vector<int> gpus;  ///< the variable is their count; these are the ones in CUDA_VISIBLE_DEVICES
  int capability;         ///< 89 for sm_89, which has the least shared memory
  int64_t memory;         ///< bytes on each GPU

  bool epilogues;     ///< whether cuBLASLt has kernels with a bias or a ReLU
  float gemm_factor;  ///< on its results, which are wrong unless this is 1

  std::string nccl_fault;    ///< any of start-fails, start-hangs, call-fails and call-hangs
  int faulty_gpu;            ///< where that happens
  int64_t nccl_sound_calls;  ///< groups of calls that go well first

  /// What a block may have once its kernel has opted in.
  int64_t most_shared_bytes() const;
};

const Machine& machine();

/// The GPU that this process has chosen, as an index into Machine::gpus.
int& current_device();

/// Every call into a stand-in holds this, so that any thread may make one.
std::unique_lock<std::mutex> enter();

/// How often something has happened. A process that exits leaves its counts in a file of the folder
/// HEDDLE_EMULATED_COUNTS.
int64_t& count(const std::string& what);

/// Ends the process, for what a real GPU would answer with a wrong result, a crash or a hang.
template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> text, Args&&... args) {
  note("emulator: {}", fmt::format(text, std::forward<Args>(args)...));
  std::abort();
}

/// Fills memory that has no defined value. Any float or bf16 made of it is NaN, and any integer -1.
constexpr unsigned char poison = 0xFF;

}  // namespace heddle::emulator
