/// What the emulator's own tests share: arrays on the device, and streams.
#pragma once

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <vector>

namespace heddle {

template <class T>
T* on_device(const std::vector<T>& values) {
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, values.size() * sizeof(T)), cudaSuccess);
  EXPECT_EQ(
      cudaMemcpyAsync(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, nullptr),
      cudaSuccess);
  return static_cast<T*>(memory);
}

/// Waits for this stream alone.
template <class T>
std::vector<T> on_host(const T* memory, size_t count, cudaStream_t stream = nullptr) {
  std::vector<T> values(count);
  EXPECT_EQ(cudaMemcpyAsync(values.data(), memory, count * sizeof(T), cudaMemcpyDeviceToHost, stream),
            cudaSuccess);
  return values;
}

inline cudaStream_t new_stream() {
  cudaStream_t stream{};
  EXPECT_EQ(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 0), cudaSuccess);
  return stream;
}

}  // namespace heddle
