/// Runs a kernel's grid, block by block, with a fiber for each thread.
///
/// A thread runs until it has to wait, and a warp until all of it is at a block's barrier, so that some
/// threads are always as far ahead of others as CUDA allows. Which ones lead changes at every barrier, block
/// and launch.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "vector_types.h"

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;

namespace heddle::emulator {

constexpr int warp_lanes = 32;
constexpr unsigned all_lanes = 0xFFFFFFFFU;

struct Launch {
  dim3 grid;
  dim3 block;
  size_t dynamic_bytes;
  size_t shared_limit;
  std::function<void()> kernel;
};

void run_grid(const Launch& launch);

bool in_kernel();
std::string where_in_kernel();
int lane_index();

/// What a thread has asked to have copied to shared memory, and has not yet waited for.
struct AsyncCopies {
  struct Copy {
    void* to;
    const void* from;
    size_t bytes;
    size_t batch;
  };

  std::vector<Copy> under_way;
  size_t batches = 0;
};

AsyncCopies& own_copies();

/// A call's place in a kernel's source. As a default argument, it is the caller's.
struct Site {
  const char* file;
  int line;

  static Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};

void meet_block(Site site);

/// What each lane brought to a meeting, or null if it is not there.
using Offers = std::array<void*, warp_lanes>;

/// Waits for the lanes in `mask` that have not returned. `settle`, if any, is then called once for them all.
void meet_warp(Site site, unsigned mask, void* offer, void (*settle)(const Offers&));

}  // namespace heddle::emulator
