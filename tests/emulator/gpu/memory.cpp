#include "tests/emulator/gpu/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "parallel/core/range.hpp"
#include "tests/emulator/gpu/blocks.hpp"
#include "tests/emulator/gpu/machine.hpp"

namespace heddle::emulator {

namespace {

/// All that cudaMalloc promises.
constexpr int64_t start_alignment = 256;

const int64_t page_bytes = sysconf(_SC_PAGESIZE);

/// Whole pages, with a guard page on either side.
struct Allocation {
  Memory kind;
  char* pages;
  int64_t pages_bytes;
  char* start;
  int64_t bytes;

  char* mapping() const { return pages - page_bytes; }
  int64_t mapping_bytes() const { return pages_bytes + 2 * page_bytes; }
  void allow(bool access) const { mprotect(pages, pages_bytes, access ? PROT_READ | PROT_WRITE : PROT_NONE); }
};

auto& allocations = *new std::map<const void*, Allocation>;  ///< by where the mapping starts
int64_t device_bytes = 0;

const Allocation* allocation_at(const void* address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const Allocation& found = (--after)->second;
  return address < found.mapping() + found.mapping_bytes() ? &found : nullptr;
}

void explain_crash(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (in_kernel()) fault("{} touched {}, which is in no allocation", where_in_kernel(), info->si_addr);
  if (allocation_at(info->si_addr) != nullptr) fault("host code touched device memory at {}", info->si_addr);
  // Any other crash happens again on return, without this handler.
}

void catch_crashes() {
  struct sigaction action {};
  action.sa_sigaction = explain_crash;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
}

void allow_device_memory(bool access) {
  for (const auto& [mapping, allocation] : allocations) {
    if (allocation.kind == Memory::device) allocation.allow(access);
  }
}

}  // namespace

void* allocate(Memory kind, size_t bytes) {
  if (kind == Memory::device && bytes > static_cast<size_t>(free_device_bytes())) return nullptr;
  Allocation made{.kind = kind, .bytes = static_cast<int64_t>(bytes)};
  made.pages_bytes = round_up(made.bytes, page_bytes);
  void* mapping = mmap(nullptr, made.mapping_bytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  made.pages = static_cast<char*>(mapping) + page_bytes;
  made.start = made.pages + made.pages_bytes - round_up(made.bytes, start_alignment);
  // Huge pages are much quicker to lock and unlock.
  madvise(made.pages, made.pages_bytes, MADV_HUGEPAGE);
  made.allow(true);
  std::memset(made.pages, poison, made.pages_bytes);
  made.allow(kind == Memory::pinned);

  catch_crashes();
  ++count("allocations");
  if (kind == Memory::device) device_bytes += made.bytes;
  allocations.emplace(mapping, made);
  return made.start;
}

bool release(Memory kind, void* start) {
  const Allocation* found = allocation_at(start);
  if (found == nullptr || found->start != start || found->kind != kind) return false;
  if (kind == Memory::device) device_bytes -= found->bytes;
  munmap(found->mapping(), found->mapping_bytes());
  allocations.erase(found->mapping());
  return true;
}

int64_t free_device_bytes() { return machine().memory - device_bytes; }

Memory memory_at(const void* start, size_t bytes) {
  const Allocation* found = allocation_at(start);
  if (found == nullptr) return Memory::pageable;
  const int64_t offset = static_cast<const char*>(start) - found->start;
  if (offset < 0 || offset + static_cast<int64_t>(bytes) > found->bytes) {
    fault("{} bytes from byte {} do not fit in an allocation of {}", bytes, offset, found->bytes);
  }
  return found->kind;
}

void require_device(const void* start, size_t bytes, std::string_view what) {
  if (bytes > 0 && memory_at(start, bytes) != Memory::device) fault("{} is not in device memory", what);
}

bool points_to_pageable(uintptr_t word) {
  // Counts and sizes are smaller, and nothing is mapped so low.
  constexpr uintptr_t least_address = uintptr_t{1} << 32;
  if (word < least_address || allocation_at(reinterpret_cast<void*>(word)) != nullptr) return false;
  unsigned char resident = 0;
  return mincore(reinterpret_cast<void*>(word - word % page_bytes), 1, &resident) == 0;
}

DeviceAccess::DeviceAccess() { allow_device_memory(true); }
DeviceAccess::~DeviceAccess() { allow_device_memory(false); }

}  // namespace heddle::emulator
