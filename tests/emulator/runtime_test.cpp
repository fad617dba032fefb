/// The emulated runtime punishes what a real one merely may.
#include "tests/emulator/arrays.hpp"
#include "tests/emulator/gpu/machine.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

cudaEvent_t recorded(cudaStream_t stream) {
  cudaEvent_t event{};
  EXPECT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
  EXPECT_EQ(cudaEventRecord(event, stream), cudaSuccess);
  return event;
}

void order(cudaStream_t first, cudaStream_t second) { cudaStreamWaitEvent(second, recorded(first)); }

TEST(EmulatedMemory, IsClosedToHostCode) {
  volatile int* const number = on_device<int>({1});
  EXPECT_DEATH(std::exit(*number), "host code touched device memory");
  EXPECT_DEATH(*number = 2, "host code touched device memory");
}

TEST(EmulatedMemory, StartsPoisonedAndRunsOut) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 4), cudaSuccess);
  EXPECT_THAT(on_host(static_cast<float*>(memory), 1), ElementsAre(testing::IsNan()));
  size_t free = 0;
  size_t total = 0;
  ASSERT_EQ(cudaMemGetInfo(&free, &total), cudaSuccess);
  EXPECT_LT(free, total);
  EXPECT_EQ(cudaMalloc(&memory, free + 1), cudaErrorMemoryAllocation);
}

TEST(EmulatedCopy, MustFitItsMemoryAndItsDirection) {
  int* const device = on_device<int>({1, 2});
  int host[3] = {};
  EXPECT_DEATH(cudaMemcpyAsync(host, device, 12, cudaMemcpyDeviceToHost, nullptr), "do not fit");
  EXPECT_DEATH(cudaMemcpyAsync(device, host, 8, cudaMemcpyDeviceToDevice, nullptr), "direction");
  EXPECT_DEATH(cudaMemsetAsync(host, 0, 8, nullptr), "not in device memory");
}

TEST(EmulatedCopy, ReadsPinnedMemoryOnlyWhenItRuns) {
  int* const device = on_device<int>({0});
  void* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, 4), cudaSuccess);
  *static_cast<int*>(pinned) = 1;
  cudaMemcpyAsync(device, pinned, 4, cudaMemcpyHostToDevice, nullptr);
  *static_cast<int*>(pinned) = 2;
  EXPECT_THAT(on_host(device, 1), ElementsAre(2));
}

/// One stream zeroes a 1, another copies it, and the first reads the copy, which started as 2.
int relayed(bool event_there, bool event_back) {
  int* const numbers = on_device<int>({1, 2});
  cudaStream_t first = new_stream();
  cudaStream_t second = new_stream();
  cudaMemsetAsync(numbers, 0, 4, first);
  if (event_there) order(first, second);
  cudaMemcpyAsync(numbers + 1, numbers, 4, cudaMemcpyDeviceToDevice, second);
  if (event_back) order(second, first);
  return on_host(numbers + 1, 1, first)[0];
}

TEST(EmulatedStreams, GiveAWrongResultIfEitherEventIsMissing) {
  EXPECT_EQ(relayed(true, true), 0);
  EXPECT_EQ(relayed(false, true), 1);
  EXPECT_EQ(relayed(true, false), 2);
}

TEST(EmulatedStreams, CountEachWaitForNewWorkOnce) {
  int* const number = on_device<int>({1});
  cudaStream_t stream = new_stream();
  const int64_t before = emulator::count("waits");
  cudaMemsetAsync(number, 0, 4, stream);
  cudaEvent_t done = recorded(stream);
  EXPECT_EQ(cudaEventQuery(done), cudaErrorNotReady);
  EXPECT_EQ(cudaEventQuery(done), cudaSuccess);
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
  EXPECT_EQ(emulator::count("waits"), before + 1);
}

}  // namespace
}  // namespace heddle
