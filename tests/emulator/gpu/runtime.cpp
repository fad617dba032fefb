#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "tests/emulator/gpu/blocks.hpp"
#include "tests/emulator/gpu/machine.hpp"
#include "tests/emulator/gpu/memory.hpp"
#include "tests/emulator/gpu/streams.hpp"

using namespace heddle::emulator;

struct CUevent_st {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  bool timed;
  Moment recorded;
  std::shared_ptr<Time> reached;  ///< of a timed one's latest recording
};

namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr size_t shared_bytes_unasked = 48 << 10;

/// Few, so that kernels whose grids follow this number have to loop.
constexpr int multiprocessors = 3;

cudaError_t last_error = cudaSuccess;
std::map<const void*, size_t> shared_bytes_asked;  ///< by kernel
int open_ranges = 0;

/// What every call has in common. `body` is given the lock, and need not return a status.
template <class Body>
cudaError_t call(const Body& body) {
  Lock lock = enter();
  cudaError_t status = !machine().driver        ? cudaErrorInsufficientDriver
                       : machine().gpus.empty() ? cudaErrorNoDevice
                                                : cudaSuccess;
  if (status == cudaSuccess) {
    if constexpr (std::is_void_v<decltype(body(lock))>) {
      body(lock);
    } else {
      status = body(lock);
    }
  }
  if (status != cudaSuccess && status != cudaErrorNotReady) last_error = status;
  return status;
}

bool exists(int device) { return device >= 0 && device < std::ssize(machine().gpus); }

cudaError_t allocate_as(Memory kind, void** memory, size_t bytes) {
  return call([&](Lock&) {
    *memory = bytes == 0 ? nullptr : allocate(kind, bytes);
    return *memory != nullptr || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
  });
}

cudaError_t release_as(Memory kind, void* memory) {
  return call([&](Lock& lock) {
    if (memory == nullptr) return cudaSuccess;
    wait_for(everything(), lock);
    return release(kind, memory) ? cudaSuccess : cudaErrorInvalidValue;
  });
}

size_t extent(size_t pitch, size_t width, size_t height) { return pitch * (height - 1) + width; }

bool within(dim3 size, dim3 most) {
  return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

}  // namespace

const char* cudaGetErrorString(cudaError_t status) {
  switch (status) {
    case cudaSuccess: return "no error";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "a launch is past the limits";
    case cudaErrorInsufficientDriver: return "the driver is missing or too old";
    case cudaErrorNoDevice: return "there is no device";
    case cudaErrorNotReady: return "not ready";
    default: return "invalid argument";
  }
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = machine().driver ? CUDART_VERSION : 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* devices) {
  return call([&](Lock&) { *devices = static_cast<int>(machine().gpus.size()); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&](Lock&) {
    if (!exists(device)) return cudaErrorInvalidDevice;
    *properties = {.name = "an emulated GPU",
                   .uuid = {{static_cast<char>(machine().gpus[device])}},
                   .totalGlobalMem = static_cast<size_t>(machine().memory),
                   .sharedMemPerBlockOptin = static_cast<size_t>(machine().most_shared_bytes()),
                   .major = machine().capability / 10,
                   .minor = machine().capability % 10,
                   .multiProcessorCount = multiprocessors};
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&](Lock&) {
    if (!exists(device)) return cudaErrorInvalidDevice;
    current_device() = device;
    ++count(fmt::format("GPU {}", machine().gpus[device]));
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return call([](Lock& lock) { wait_for(everything(), lock); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call([&](Lock&) { std::tie(*least, *greatest) = std::pair(0, -5); });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return call([&](Lock&) {
    ++count("allocations");
    *stream = make_stream(flags != cudaStreamNonBlocking);
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&](Lock&) { stream_of(stream).destroyed = true; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&](Lock& lock) { wait_for(stream_of(stream).end, lock); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call([&](Lock&) { stream_of(stream).end.include(event->recorded); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call([&](Lock&) {
    ++count("allocations");
    *event = new CUevent_st{(flags & cudaEventDisableTiming) == 0};
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&](Lock&) { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&](Lock&) {
    if (event->timed) {
      event->reached = std::make_shared<CUevent_st::Time>();
      queue(stream_of(stream), [time = event->reached] { *time = std::chrono::steady_clock::now(); });
    }
    event->recorded = stream_of(stream).end;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&](Lock&) {
    if (!start->reached || !end->reached)
      fault("an event that is not timed, or not recorded, was asked its time");
    const CUevent_st::Time& from = *start->reached;
    const CUevent_st::Time& to = *end->reached;
    if (!from || !to) return cudaErrorNotReady;
    *milliseconds = std::chrono::duration<float, std::milli>(*to - *from).count();
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(
      [&](Lock& lock) { return has_reached(event->recorded, lock) ? cudaSuccess : cudaErrorNotReady; });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) { return allocate_as(Memory::device, memory, bytes); }
cudaError_t cudaMallocHost(void** memory, size_t bytes) { return allocate_as(Memory::pinned, memory, bytes); }
cudaError_t cudaFree(void* memory) { return release_as(Memory::device, memory); }
cudaError_t cudaFreeHost(void* memory) { return release_as(Memory::pinned, memory); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&](Lock&) { std::tie(*free, *total) = std::pair(free_device_bytes(), machine().memory); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&](Lock& lock) {
    if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
    if (width == 0 || height == 0) return cudaSuccess;
    const Memory target = memory_at(to, extent(to_pitch, width, height));
    const Memory source = memory_at(from, extent(from_pitch, width, height));
    if ((target == Memory::device) == (kind == cudaMemcpyDeviceToHost) ||
        (source == Memory::device) == (kind == cudaMemcpyHostToDevice)) {
      fault("a copy's memory does not match its direction");
    }
    if (overlap(to, width, from, width)) fault("a copy overlaps itself");
    queue(stream_of(stream), [=] {
      for (size_t row = 0; row < height; ++row) {
        std::memcpy(static_cast<char*>(to) + row * to_pitch,
                    static_cast<const char*>(from) + row * from_pitch, width);
      }
    });
    // The driver is free to do this with memory that is not pinned.
    if (target == Memory::pageable || source == Memory::pageable) wait_for(stream_of(stream).end, lock);
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return call([&](Lock&) {
    if (width > pitch) return cudaErrorInvalidValue;
    if (height > 0) require_device(to, extent(pitch, width, height), "what cudaMemsetAsync fills");
    queue(stream_of(stream), [=] {
      for (size_t row = 0; row < height; ++row) {
        std::memset(static_cast<char*>(to) + row * pitch, value, width);
      }
    });
    return cudaSuccess;
  });
}

int nvtxRangePushA(const char* name) {
  const Lock lock = enter();
  ++count(fmt::format("range {}", name));
  return open_ranges++;
}

int nvtxRangePop() {
  const Lock lock = enter();
  if (open_ranges == 0) fault("an NVTX range ended that had not begun");
  return --open_ranges;
}

namespace heddle::emulator {

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  return call([&](Lock&) {
    if (bytes < 0 || bytes > machine().most_shared_bytes()) return cudaErrorInvalidValue;
    shared_bytes_asked[kernel] = bytes;
    return cudaSuccess;
  });
}

void check_words(std::span<const std::byte> argument) {
  const Lock lock = enter();
  for (size_t at = 0; at + sizeof(uintptr_t) <= argument.size(); at += sizeof(uintptr_t)) {
    uintptr_t word = 0;
    std::memcpy(&word, &argument[at], sizeof word);
    if (points_to_pageable(word)) fault("byte {} of a kernel's argument points to host memory", at);
  }
}

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> body) {
  return call([&](Lock&) {
    const dim3 block = config.blockDim;
    if (!within(config.gridDim, {0x7FFFFFFF, 65535, 65535}) || !within(block, {1024, 1024, 64}) ||
        block.x * block.y * block.z > 1024) {
      return cudaErrorInvalidConfiguration;
    }
    const bool asked = shared_bytes_asked.contains(kernel);
    if (config.dynamicSmemBytes > (asked ? shared_bytes_asked[kernel] : shared_bytes_unasked)) {
      return cudaErrorInvalidValue;
    }
    ++count("launches");
    queue(stream_of(config.stream),
          std::bind_front(run_grid, Launch{config.gridDim, block, config.dynamicSmemBytes,
                                           asked ? machine().most_shared_bytes() : shared_bytes_unasked,
                                           std::move(body)}));
    return cudaSuccess;
  });
}

}  // namespace heddle::emulator
