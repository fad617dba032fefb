#include <cuda_pipeline_primitives.h>

#include <cstring>

#include "tests/emulator/gpu/blocks.hpp"
#include "tests/emulator/gpu/machine.hpp"

using namespace heddle::emulator;

void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes) {
  const uintptr_t addresses = reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global);
  if ((bytes != 4 && bytes != 8 && bytes != 16) || addresses % bytes != 0) {
    fault("{}: an asynchronous copy must be of 4, 8 or 16 bytes, and aligned to as many", where_in_kernel());
  }
  std::memset(shared, poison, bytes);
  AsyncCopies& own = own_copies();
  own.under_way.push_back({shared, global, bytes, own.batches});
}

void __pipeline_commit() { ++own_copies().batches; }

void __pipeline_wait_prior(size_t newest) {
  AsyncCopies& own = own_copies();
  std::erase_if(own.under_way, [&](const AsyncCopies::Copy& copy) {
    const bool lands = copy.batch + newest < own.batches;
    if (lands) std::memcpy(copy.to, copy.from, copy.bytes);
    return lands;
  });
}
