/// Owners of the CUDA runtime's streams, events and pinned memory, and the one check of its statuses.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

namespace heddle {

/// Throws unless all went well. A kernel's fault shows at some later call, so `file` and `line` are a clue.
void check(cudaError_t status, const char* file = __builtin_FILE(), int line = __builtin_LINE());

/// Releasing may wait for the GPU, and the GPU for a rank that will never answer. So what an error unwinds is
/// left to the end of the process.
template <auto destroy>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    if (std::uncaught_exceptions() == 0) (void)destroy(handle);
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

/// Host memory that the GPU can copy to and from while the host goes on.
using Pinned = Owned<std::byte*, cudaFreeHost>;

/// Blocks of an urgent stream start before those of others.
enum class Priority { normal, urgent };

/// An event that is not timed is cheaper to wait for.
enum class Timing { untimed, timed };

Stream make_stream(Priority priority);
Event make_event(Timing timing = Timing::untimed);
Pinned make_pinned(std::int64_t bytes);

}  // namespace heddle
