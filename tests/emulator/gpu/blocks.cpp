#include "tests/emulator/gpu/blocks.hpp"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cfenv>
#include <cstring>
#include <span>

#include "parallel/core/range.hpp"
#include "tests/emulator/gpu/machine.hpp"
#include "tests/emulator/gpu/shared_memory.hpp"

namespace heddle::emulator {

namespace {

using boost::context::fiber;

constexpr size_t most_threads = 1024;
constexpr size_t stack_bytes = 128 << 10;

enum class State { ready, meeting_warp, meeting_block, returned };

struct Thread {
  fiber other_side;  ///< the thread while the scheduler runs, and the scheduler while the thread does
  uint3 index;
  State state;
  Site site;
  unsigned mask;
  void* offer;
  void (*settle)(const Offers&);
  AsyncCopies copies;

  void cross() { other_side = std::move(other_side).resume(); }
};

// The fibers serve every launch, and are never unwound.
auto& threads = *new std::array<Thread, most_threads>;
const Launch* current_launch = nullptr;
Thread* running = nullptr;

std::string describe(const Thread& thread) {
  const std::string name = fmt::format("thread {}", &thread - threads.data());
  if (thread.state == State::returned) return name + " has returned";
  const std::string mask =
      thread.state == State::meeting_warp ? fmt::format(" for lanes {:#x}", thread.mask) : "";
  return fmt::format("{} waits at {}:{}{}", name, thread.site.file, thread.site.line, mask);
}

bool same_place(const Thread& a, const Thread& b) {
  if (a.state != b.state) return false;
  return a.state == State::returned ||
         (a.site.line == b.site.line &&
          (a.site.file == b.site.file || std::strcmp(a.site.file, b.site.file) == 0));
}

void pause(State state, Site site) {
  running->state = state;
  running->site = site;
  running->cross();
}

fiber make_fiber(Thread& thread) {
  boost::context::protected_fixedsize_stack allocator(stack_bytes);
  const boost::context::stack_context stack = allocator.allocate();
  // Stacks that all started at a page's end would fight over a few sets of the cache.
  const size_t skipped = (&thread - threads.data()) % 16 * 256;
  return {std::allocator_arg,
          boost::context::preallocated{static_cast<char*>(stack.sp) - skipped, stack.size - skipped, stack},
          allocator, [&thread](fiber&& scheduler) -> fiber {
            thread.other_side = std::move(scheduler);
            for (;;) {
              current_launch->kernel();
              if (!thread.copies.under_way.empty()) fault("{} left a copy under way", where_in_kernel());
              pause(State::returned, {});
            }
          }};
}

/// A lane that `waiter` waits for and that is somewhere else, if there is one.
const Thread* missing_from(std::span<const Thread> warp, const Thread& waiter) {
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    const Thread& other = warp[lane];
    if ((waiter.mask >> lane & 1U) == 0 || other.state == State::returned) continue;
    if (!same_place(other, waiter) || other.mask != waiter.mask || other.settle != waiter.settle) {
      return &other;
    }
  }
  return nullptr;
}

/// Ends each meeting that all its lanes have come to, and says whether there was one.
bool settle_meetings(std::span<Thread> warp) {
  bool settled = false;
  for (const Thread& waiter : warp) {
    if (waiter.state != State::meeting_warp || missing_from(warp, waiter) != nullptr) continue;
    Offers offers{};
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      if ((waiter.mask >> lane & 1U) == 0 || warp[lane].state == State::returned) continue;
      offers[lane] = warp[lane].offer;
      warp[lane].state = State::ready;
    }
    if (waiter.settle != nullptr) waiter.settle(offers);
    settled = true;
  }
  return settled;
}

size_t in_order(size_t i, size_t count, bool backwards) { return backwards ? count - 1 - i : i; }

void run_warp(std::span<Thread> warp, bool backwards) {
  do {
    for (size_t i = 0; i < warp.size(); ++i) {
      running = &warp[in_order(i, warp.size(), backwards)];
      if (running->state != State::ready) continue;
      threadIdx = running->index;
      running->cross();
    }
  } while (settle_meetings(warp));
  for (const Thread& thread : warp) {
    if (thread.state == State::meeting_warp) {
      fault("a warp has diverged: {}, but {}", describe(thread), describe(*missing_from(warp, thread)));
    }
  }
}

void run_block(std::span<Thread> block, bool backwards) {
  const size_t warps = divide_up(std::ssize(block), warp_lanes);
  do {
    for (Thread& thread : block) thread.state = State::ready;
    for (size_t i = 0; i < warps; ++i) {
      const size_t first = in_order(i, warps, backwards) * warp_lanes;
      run_warp(block.subspan(first, std::min<size_t>(warp_lanes, block.size() - first)), backwards);
    }
    for (const Thread& thread : block) {
      if (!same_place(thread, block.front())) {
        fault("a barrier is divergent: {}, but {}", describe(block.front()), describe(thread));
      }
    }
    backwards = !backwards;
  } while (block.front().state != State::returned);
}

size_t volume(dim3 size) { return size_t{size.x} * size.y * size.z; }

uint3 coordinates(size_t i, dim3 size) {
  return {static_cast<unsigned>(i % size.x), static_cast<unsigned>(i / size.x % size.y),
          static_cast<unsigned>(i / size.x / size.y)};
}

}  // namespace

void run_grid(const Launch& launch) {
  static bool backwards = false;
  backwards = !backwards;
  current_launch = &launch;
  // A switch is slow between fibers whose floating-point flags differ. So all have every flag set.
  fesetexcept(FE_ALL_EXCEPT);
  gridDim = launch.grid;
  blockDim = launch.block;
  const std::span<Thread> block(threads.data(), volume(blockDim));
  for (size_t i = 0; i < block.size(); ++i) {
    block[i].index = coordinates(i, blockDim);
    if (!block[i].other_side) block[i].other_side = make_fiber(block[i]);
  }

  SharedMemory shared(launch.dynamic_bytes, launch.shared_limit);
  for (size_t i = 0; i < volume(gridDim); ++i) {
    blockIdx = coordinates(in_order(i, volume(gridDim), backwards), gridDim);
    shared.poison_all();
    run_block(block, backwards == (i % 2 == 0));
  }
  shared.check_use();
  current_launch = nullptr;
}

bool in_kernel() { return current_launch != nullptr; }

std::string where_in_kernel() {
  return fmt::format("thread {} of block ({}, {}, {})", running - threads.data(), blockIdx.x, blockIdx.y,
                     blockIdx.z);
}

int lane_index() { return static_cast<int>((running - threads.data()) % warp_lanes); }

AsyncCopies& own_copies() { return running->copies; }

void meet_block(Site site) { pause(State::meeting_block, site); }

void meet_warp(Site site, unsigned mask, void* offer, void (*settle)(const Offers&)) {
  if ((mask >> lane_index() & 1U) == 0) {
    fault("{} is not in its own mask, {:#x}, at {}:{}", where_in_kernel(), mask, site.file, site.line);
  }
  running->mask = mask;
  running->offer = offer;
  running->settle = settle;
  pause(State::meeting_warp, site);
}

}  // namespace heddle::emulator
