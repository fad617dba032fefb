/// Streams, events and pinned memory of the current GPU, each with its owner.
#pragma once

#include <cstddef>
#include <cstdint>

#include "parallel/devices/cuda/status.hpp"

namespace heddle {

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
