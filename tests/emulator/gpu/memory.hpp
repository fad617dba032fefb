/// Device memory, which host code cannot touch, and pinned memory, which both sides can.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace heddle::emulator {

enum class Memory { pageable, pinned, device };

/// Poisoned memory that ends at a page which nobody may touch. Null if the GPU has too little left.
void* allocate(Memory kind, size_t bytes);

/// False unless `allocate` gave this address, for this kind.
bool release(Memory kind, void* start);

int64_t free_device_bytes();

/// It is a fault for the bytes to start in an allocation and run past its end.
Memory memory_at(const void* start, size_t bytes);

/// A fault unless all the bytes are in device memory.
void require_device(const void* start, size_t bytes, std::string_view what);

/// Whether two runs of bytes have any in common.
inline bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  return a < static_cast<const char*>(b) + b_bytes && b < static_cast<const char*>(a) + a_bytes;
}

/// Whether this number is an address in the process that a GPU could not reach.
bool points_to_pageable(uintptr_t word);

/// Device memory can be touched only while one of these exists.
class DeviceAccess {
 public:
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
};

}  // namespace heddle::emulator
