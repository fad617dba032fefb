#include <cublasLt.h>
#include <gtest/gtest.h>
#include <nccl.h>

#include <fstream>
#include <sstream>

namespace heddle {
namespace {

bool is_loaded(const std::string& library) {
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return maps.str().find(library) != std::string::npos;
}

/// Descriptors need no GPU, so this runs against NVIDIA's library anywhere.
TEST(Loader, CublasLtIsLoadedByItsFirstCallAndNotBefore) {
  EXPECT_FALSE(is_loaded("libcublasLt"));
  cublasLtMatmulDesc_t operation{};
  ASSERT_EQ(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F), CUBLAS_STATUS_SUCCESS);
  EXPECT_TRUE(is_loaded("libcublasLt"));

  const int64_t transpose = CUBLAS_OP_T;
  const auto set = [&](size_t bytes) {
    return cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose, bytes);
  };
  EXPECT_EQ(set(sizeof(int32_t)), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(set(sizeof(int64_t)), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(cublasLtMatmulDescDestroy(operation), CUBLAS_STATUS_SUCCESS);
}

TEST(Loader, SoIsNccl) {
  EXPECT_FALSE(is_loaded("libnccl"));
  int version = 0;
  ASSERT_EQ(ncclGetVersion(&version), ncclSuccess);
  EXPECT_EQ(version, NCCL_VERSION_CODE);
  EXPECT_TRUE(is_loaded("libnccl"));
}

}  // namespace
}  // namespace heddle
