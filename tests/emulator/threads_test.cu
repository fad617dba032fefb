/// The emulator runs sound kernels as a GPU does, and catches unsound ones.
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#include "tests/emulator/arrays.hpp"

namespace heddle {

extern __shared__ __align__(128) unsigned char dynamic_shared[];

namespace {

namespace wmma = nvcuda::wmma;
using testing::Each;
using testing::IsNan;

constexpr unsigned whole_warp = 0xFFFFFFFFU;
constexpr int size = 256;

using Kernel = void (*)(float*);

std::vector<float> sequence(const std::function<float(int)>& element, int count = size) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) values[i] = element(i);
  return values;
}

std::vector<float> counting() {
  return sequence([](int i) { return i; });
}

/// What a kernel makes of 0, 1, … 255. It returns a value for each thread.
std::vector<float> result_of(Kernel kernel, unsigned threads, unsigned blocks = 1, size_t shared_bytes = 0) {
  float* const data = on_device(counting());
  const cudaLaunchConfig_t config{blocks, threads, shared_bytes};
  EXPECT_EQ(cudaLaunchKernelEx(&config, kernel, data), cudaSuccess);
  return on_host(data, size_t{threads} * blocks);
}

/// Each thread takes the value of the one that is `distance` further on.
template <bool barrier, int distance>
__global__ void pass_along(float* data) {
  __shared__ float values[size];
  values[threadIdx.x] = data[threadIdx.x];
  if (barrier) __syncthreads();
  const int source = static_cast<int>(threadIdx.x) + distance;
  if (source >= 0 && source < size) data[threadIdx.x] = values[source];
}

TEST(EmulatedThreads, SeeEachOthersWritesAfterABarrier) {
  const std::vector<float> expected = sequence([](int i) { return i + 32 < size ? i + 32 : i; });
  for (int launch = 0; launch < 2; ++launch) EXPECT_EQ(result_of(pass_along<true, 32>, size), expected);
}

TEST(EmulatedThreads, LoseARaceInEitherDirectionWithinTwoLaunches) {
  for (const Kernel racy :
       {pass_along<false, 1>, pass_along<false, -1>, pass_along<false, 32>, pass_along<false, -32>}) {
    const std::vector<float> first = result_of(racy, size);
    const std::vector<float> second = result_of(racy, size);
    EXPECT_TRUE(std::isnan(first[size / 2] + second[size / 2]));
  }
}

TEST(EmulatedThreads, FindSharedMemoryPoisonedInEveryBlock) {
  const Kernel kernel = [](float* data) {
    __shared__ float fixed;
    float& dynamic = *reinterpret_cast<float*>(dynamic_shared);
    data[blockIdx.x] = std::isnan(fixed) && std::isnan(dynamic) ? -1 : 0;
    fixed = dynamic = 1;
  };
  EXPECT_THAT(result_of(kernel, 1, 3, 4), Each(-1));
}

TEST(EmulatedThreads, LeaveTheHostsThreadLocalVariablesAlone) {
  thread_local volatile int kept = 7;
  result_of(pass_along<true, 1>, size);
  EXPECT_EQ(kept, 7);
}

TEST(EmulatedThreads, ShuffleAndVoteWithinTheirWarp) {
  const Kernel sum = [](float* data) {
    for (int bit = 1; bit < 32; bit *= 2) {
      data[threadIdx.x] += __shfl_xor_sync(whole_warp, data[threadIdx.x], bit);
    }
  };
  EXPECT_EQ(result_of(sum, 64), sequence([](int i) { return i < 32 ? 496 : 1520; }, 64));
  const Kernel down = [](float* data) {
    data[threadIdx.x] = __shfl_down_sync(whole_warp, data[threadIdx.x], 3, 8);
  };
  EXPECT_EQ(result_of(down, 64), sequence([](int i) { return i % 8 < 5 ? i + 3 : i; }, 64));
  const Kernel halves = [](float* data) {
    data[threadIdx.x] = __shfl_sync(threadIdx.x < 16 ? 0xFFFFU : 0xFFFF0000U, data[threadIdx.x], 2, 16);
  };
  EXPECT_EQ(result_of(halves, 32), sequence([](int i) { return i < 16 ? 2 : 18; }, 32));
  const Kernel vote = [](float* data) {
    data[threadIdx.x] = __ballot_sync(whole_warp, threadIdx.x % 32 < 5);
  };
  EXPECT_THAT(result_of(vote, 64), Each(31));
}

TEST(EmulatedThreads, GetPoisonFromALaneThatHasReturned) {
  const Kernel kernel = [](float* data) {
    if (threadIdx.x == 0) *data = __shfl_sync(whole_warp, *data, 1);
  };
  EXPECT_THAT(result_of(kernel, 32)[0], IsNan());
}

template <bool waits>
__global__ void copy_asynchronously(float* data) {
  __shared__ __align__(16) float values[4];
  __pipeline_memcpy_async(values, data + 4, sizeof values);
  __pipeline_commit();
  __pipeline_wait_prior(waits ? 0 : 1);
  *data = values[1];
  __pipeline_wait_prior(0);
}

TEST(EmulatedThreads, GetAnAsynchronousCopyOnlyOnceTheyWaitForIt) {
  EXPECT_EQ(result_of(copy_asynchronously<true>, 1)[0], 5);
  EXPECT_THAT(result_of(copy_asynchronously<false>, 1)[0], IsNan());
}

TEST(EmulatedThreads, MustNotDiverge) {
  const Kernel returns_early = [](float*) {
    if (threadIdx.x < 32) __syncthreads();
  };
  EXPECT_DEATH(result_of(returns_early, 64), "barrier is divergent.*threads_test.cu.*thread 32 has returned");
  const Kernel two_barriers = [](float*) {
    if (threadIdx.x < 32) __syncthreads();
    if (threadIdx.x >= 32) __syncthreads();
  };
  EXPECT_DEATH(result_of(two_barriers, 64), "barrier is divergent.*thread 32 waits at");
  const Kernel half_shuffles = [](float* data) {
    if (threadIdx.x < 16) *data = __shfl_sync(whole_warp, *data, 0);
    __syncthreads();
  };
  EXPECT_DEATH(result_of(half_shuffles, 32), "warp has diverged.*thread 16 waits at");
  EXPECT_DEATH(result_of([](float*) { __syncwarp(1); }, 2), "not in its own mask");
}

TEST(EmulatedThreads, MustKeepToAlignedMemoryOfTheirOwn) {
  EXPECT_DEATH(result_of([](float* data) { *reinterpret_cast<float4*>(data + 2) = {}; }, 1), "misaligned");
  EXPECT_DEATH(result_of([](float* data) { data[size] = 0; }, 1), "thread 0 of block .* in no allocation");
  EXPECT_DEATH(result_of([](float*) { dynamic_shared[100] = 0; }, 1, 1, 100), "past its 100 bytes");
  EXPECT_DEATH(result_of(pass_along<true, 1>, size, 1, 48 << 10), "static bytes of shared memory");
}

TEST(EmulatedLaunch, HasCudasLimits) {
  const Kernel kernel = [](float*) {};
  const auto launch = [&](cudaLaunchConfig_t config) { return cudaLaunchKernelEx(&config, kernel, nullptr); };
  EXPECT_EQ(launch({0, 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({{1, 65536}, 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({1, {32, 33}}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch({1, {32, 32}, 48 << 10}), cudaSuccess);
  EXPECT_EQ(launch({1, 32, 49 << 10}), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 99 << 10), cudaSuccess);
  EXPECT_EQ(launch({1, 32, 99 << 10}), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(EmulatedLaunch, RefusesHostMemory) {
#if !__has_builtin(__builtin_clear_padding)
  GTEST_SKIP() << "this compiler cannot tell a pointer from padding";
#endif
  std::vector<float> host(size);
  const cudaLaunchConfig_t config{1, size};
  EXPECT_DEATH(cudaLaunchKernelEx(&config, pass_along<true, 1>, host.data()), "points to host memory");
}

using Sums = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

/// data += data dataᵀ, as a 16 x 16 matrix.
__global__ void add_square(float* data) {
  __shared__ __align__(32) __nv_bfloat16 rounded[16][24];
  for (unsigned i = threadIdx.x; i < size; i += 32) rounded[i / 16][i % 16] = __float2bfloat16(data[i]);
  __syncwarp();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::col_major> b;
  Sums sums;
  wmma::load_matrix_sync(a, rounded[0], 24);
  wmma::load_matrix_sync(b, rounded[0], 24);
  wmma::load_matrix_sync(sums, data, 16, wmma::mem_row_major);
  wmma::mma_sync(sums, a, b, sums);
  wmma::store_matrix_sync(data, sums, 16, wmma::mem_row_major);
}

TEST(EmulatedWmma, Multiplies) {
  float* const data = on_device(counting());
  const cudaLaunchConfig_t config{1, 32};
  ASSERT_EQ(cudaLaunchKernelEx(&config, add_square, data), cudaSuccess);
  EXPECT_EQ(on_host(data, size), sequence([](int i) {
              int sum = i;
              for (int k = 0; k < 16; ++k) sum += (i / 16 * 16 + k) * (i % 16 * 16 + k);
              return sum;
            }));
}

TEST(EmulatedWmma, DoesNotGiveALaneTheNeighboursThatRealGpusDo) {
  const Kernel kernel = [](float* data) {
    Sums sums;
    wmma::load_matrix_sync(sums, data, 16, wmma::mem_row_major);
    data[threadIdx.x] = sums.x[1] - sums.x[0];
  };
  EXPECT_THAT(result_of(kernel, 32), Each(testing::Ne(1)));
}

template <int offset, int stride, int per_lane = 0>
__global__ void load_tile(float* data) {
  Sums sums;
  wmma::load_matrix_sync(sums, data + offset + threadIdx.x % 2 * per_lane, stride, wmma::mem_row_major);
}

TEST(EmulatedWmma, KeepsToItsRules) {
  EXPECT_DEATH(result_of(load_tile<4, 8>, 32), "not aligned to 32 bytes");
  EXPECT_DEATH(result_of(load_tile<0, 10>, 32), "leading dimension");
  EXPECT_DEATH(result_of(load_tile<0, 8, 8>, 32), "different matrices");
  EXPECT_DEATH(result_of(load_tile<0, 16>, 16), "all 32 lanes");
}

}  // namespace
}  // namespace heddle
