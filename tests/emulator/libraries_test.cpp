/// The stand-ins for cuBLASLt and NCCL keep the rules that NVIDIA documents.
#include <cublasLt.h>
#include <nccl.h>

#include <array>
#include <cmath>
#include <future>

#include "tests/emulator/arrays.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

/// relu(A B + bias) for 4 x 2 times 2 x 1, with A and B as they should be unless a test changes them.
struct EmulatedCublasLt : testing::Test {
  cublasStatus_t multiply() {
    cublasLtHandle_t handle{};
    cublasLtMatmulDesc_t operation{};
    cublasLtMatmulPreference_t preference{};
    std::array<cublasLtMatrixLayout_t, 3> layouts{};
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
    cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, &bias_type,
                                   sizeof bias_type);
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &a_alignment,
                                         4);
    cublasLtMatrixLayoutCreate(&layouts[0], factor_type, 4, 2, a_leading);
    cublasLtMatrixLayoutCreate(&layouts[1], factor_type, 2, 1, 2);
    cublasLtMatrixLayoutCreate(&layouts[2], result_type, 4, 1, 4);
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, operation, layouts[0], layouts[1], layouts[2], layouts[2], preference, 1, &choice, &found);
    if (found == 0) return status;
    const float one = 1;
    const float zero = 0;
    return cublasLtMatmul(handle, operation, &one, a, layouts[0], b, layouts[1], &zero, d, layouts[2], d,
                          layouts[2], &choice.algo, nullptr, 0, nullptr);
  }

  const float* a = on_device<float>({1, 2, 3, 4, 5, 6, 7, 8, 9});
  const float* b = on_device<float>({1, 10});
  const float* bias = on_device<float>({100, -100, 0, 0});
  float* d = on_device<float>({NAN, NAN, NAN, NAN});
  int64_t a_leading = 4;
  uint32_t a_alignment = 256;
  uint32_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  cudaDataType factor_type = CUDA_R_32F;
  cudaDataType result_type = CUDA_R_32F;
  int32_t bias_type = -1;
};

TEST_F(EmulatedCublasLt, IsColumnMajorWithABiasForEachRow) {
  ASSERT_EQ(multiply(), CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(on_host(d, 4), ElementsAre(151, 0, 73, 84));
  a_leading = 3;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_INVALID_VALUE);
}

TEST_F(EmulatedCublasLt, ReliesOnTheAlignmentThatItWasPromised) {
  ++a;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_NOT_SUPPORTED);
  a_alignment = 4;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_SUCCESS);
}

TEST_F(EmulatedCublasLt, HasOnlySomeCombinationsOfTypes) {
  result_type = CUDA_R_16BF;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_NOT_SUPPORTED);
  factor_type = CUDA_R_16BF;
  a_alignment = 2;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_SUCCESS);
  bias_type = CUDA_R_32F;
  EXPECT_EQ(multiply(), CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_F(EmulatedCublasLt, RefusesHostMemory) {
  const std::array<float, 2> host{};
  b = host.data();
  EXPECT_DEATH(multiply(), "matrix B is not in device memory");
}

/// One rank, which sends to itself.
struct EmulatedNccl : testing::Test {
  EmulatedNccl() {
    ncclUniqueId id{};
    ncclGetUniqueId(&id);
    EXPECT_EQ(ncclCommInitRank(&comm, 1, id, 0), ncclSuccess);
  }

  void send(size_t first, size_t count) { ncclSend(data + first, count, ncclFloat32, 0, comm, stream); }
  void receive(size_t first, size_t count) { ncclRecv(data + first, count, ncclFloat32, 0, comm, stream); }

  ncclComm_t comm{};
  cudaStream_t stream = new_stream();
  float* data = on_device<float>({1, 2, 0, 0});
};

TEST_F(EmulatedNccl, MatchesTheTransfersOfAGroupInOrder) {
  ncclGroupStart();
  send(0, 1);
  send(1, 1);
  receive(3, 1);
  receive(2, 1);
  ncclGroupEnd();
  EXPECT_THAT(on_host(data, 4, stream), ElementsAre(1, 2, 2, 1));
}

TEST_F(EmulatedNccl, BlocksASendOutsideAGroupUntilAnAbort) {
  send(0, 1);
  receive(2, 1);
  cudaEvent_t done{};
  cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
  cudaEventRecord(done, stream);
  for (int query = 0; query < 3; ++query) EXPECT_EQ(cudaEventQuery(done), cudaErrorNotReady);
  ncclCommAbort(comm);
  EXPECT_THAT(on_host(data, 4, stream), ElementsAre(1, 2, 0, 0));
}

TEST_F(EmulatedNccl, CatchesCallsThatDoNotMatchOrOverlap) {
  const auto mismatch = [&] {
    ncclGroupStart();
    send(0, 1);
    receive(2, 2);
    ncclGroupEnd();
    cudaDeviceSynchronize();
  };
  EXPECT_DEATH(mismatch(), "a transfer of 1 fp32, and its peer in a transfer of 2 fp32");
  EXPECT_DEATH(ncclAllGather(data + 1, data, 2, ncclFloat32, comm, stream), "overlap");
}

TEST_F(EmulatedNccl, RefusesTwoRanksOnOneGpu) {
  ncclUniqueId id{};
  ncclGetUniqueId(&id);
  const auto join = [&](int rank) {
    ncclComm_t joined{};
    return ncclCommInitRank(&joined, 2, id, rank);
  };
  std::future other = std::async(std::launch::async, join, 1);
  EXPECT_EQ(join(0), ncclInvalidUsage);
  EXPECT_EQ(other.get(), ncclInvalidUsage);
}

}  // namespace
}  // namespace heddle
