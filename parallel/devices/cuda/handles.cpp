#include "parallel/devices/cuda/handles.hpp"

#include <filesystem>

#include "parallel/core/messages.hpp"
#include "parallel/devices/device.hpp"

namespace heddle {

void check(cudaError_t status, const char* file, int line) {
  if (status == cudaSuccess) return;
  const bool other_gpu =
      status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  throw Error("CUDA failed at {}:{}: {}{}", std::filesystem::path(file).filename().string(), line,
              cudaGetErrorString(status),
              other_gpu ? "; build for this GPU with launch/setup -DCMAKE_CUDA_ARCHITECTURES=native" : "");
}

Stream make_stream(Priority priority) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  cudaStream_t stream{};
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking,
                                     priority == Priority::urgent ? greatest : least));
  return Stream(stream);
}

Event make_event(Timing timing) {
  cudaEvent_t event{};
  check(
      cudaEventCreateWithFlags(&event, timing == Timing::timed ? cudaEventDefault : cudaEventDisableTiming));
  return Event(event);
}

Pinned make_pinned(std::int64_t bytes) {
  void* memory = nullptr;
  const cudaError_t status = cudaMallocHost(&memory, bytes);
  if (status == cudaErrorMemoryAllocation) {
    throw Error(
        "out of memory: {:.2f} GB of the host's cannot be pinned for the GPU; start fewer ranks on it",
        gigabytes(bytes));
  }
  check(status);
  return Pinned(static_cast<std::byte*>(memory));
}

}  // namespace heddle
